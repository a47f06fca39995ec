"""Numerics on columns, stored as float32 [columns, rows]. Whatever is fitted reads the first `n_support` rows only."""

import numpy as np
from numpy.typing import NDArray

from factory.prior.draws import Floats
from factory.prior.kernels import kernel, summing_kernel

Z_LIMIT = np.float32(6)  # standard scores stop here, so that no map of them can overflow
FLAT = 1e-5  # a support deviation below this counts as none


@summing_kernel
def mean_and_deviation(values: Floats) -> tuple[float, float]:
    total = squares = 0.0
    origin = values[0]
    for row in range(len(values)):
        offset = np.float64(values[row] - origin)
        total += offset
        squares += offset * offset
    mean = total / len(values)
    return origin + mean, np.sqrt(max(squares / len(values) - mean * mean, 0.0))


@kernel
def deviations(x: Floats, n_support: int) -> Floats:
    """Each column's support deviation, as [columns, 1]."""
    out = np.empty((len(x), 1), np.float32)
    for column in range(len(x)):
        out[column, 0] = mean_and_deviation(x[column, :n_support])[1]
    return out


@kernel
def standardise(x: Floats, n_support: int) -> Floats:
    """Standard scores by the support's moments. A flat column becomes zeros."""
    out = np.empty(x.shape, np.float32)
    for column in range(len(x)):
        source, target = x[column], out[column]
        mean, deviation = mean_and_deviation(source[:n_support])
        centre, scale = np.float32(mean), np.float32(1 / deviation if deviation > FLAT else 0)
        for row in range(len(source)):
            target[row] = min(max((source[row] - centre) * scale, -Z_LIMIT), Z_LIMIT)
    return out


@summing_kernel
def skewness(z: Floats, n_support: int) -> Floats:
    """The support skewness of standardised columns, as [columns, 1]."""
    out = np.empty((len(z), 1), np.float32)
    for column in range(len(z)):
        total = np.float32(0)
        for row in range(n_support):
            total += z[column, row] * z[column, row] * z[column, row]
        out[column, 0] = total / n_support
    return out


@kernel
def bucket(x: Floats, edges: Floats) -> Floats:
    """How many of its column's `edges` each cell lies above. Infinite edges are padding."""
    out = np.zeros(x.shape, np.float32)
    for column in range(len(x)):
        source, target = x[column], out[column]
        for edge in edges[column]:
            if edge < np.inf:
                for row in range(len(source)):
                    target[row] += np.float32(source[row] > edge)
    return out


@kernel
def share_edges(weights: NDArray[np.float64], levels: NDArray[np.intp]) -> Floats:
    """Edges that cut [0, 1] in proportion to each column's first `levels` weights."""
    edges = np.full(weights.shape, np.inf, np.float32)
    for column in range(len(weights)):
        totals = np.cumsum(weights[column, : levels[column]])
        for level in range(levels[column] - 1):
            edges[column, level] = totals[level] / totals[-1]
    return edges


def quantile_codes(x: Floats, n_support: int, shares: Floats) -> Floats:
    """Cut each column at the support quantiles that `share_edges` gave."""
    return bucket(x, _quantiles(np.sort(x[:, :n_support]), shares))


@kernel
def _quantiles(ordered: Floats, shares: Floats) -> Floats:
    edges = np.full(shares.shape, np.inf, np.float32)
    last = ordered.shape[1] - 1
    for column in range(len(shares)):
        for level in range(shares.shape[1]):
            if shares[column, level] <= 1:
                edges[column, level] = ordered[column, min(int(shares[column, level] * last), last - 1)]
    return edges


def sigmoid(x: Floats) -> Floats:
    return 0.5 * np.tanh(0.5 * x) + 0.5
