"""Numerics on columns, stored as float32 [columns, rows]. Whatever is fitted reads the first `n_support` rows only."""

import numpy as np

from factory.prior.draws import Floats, Indices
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
        centre, scale = _centre_and_scale(source[:n_support])
        for row in range(len(source)):
            target[row] = min(max((source[row] - centre) * scale, -Z_LIMIT), Z_LIMIT)
    return out


@kernel
def standardise_in_place(x: Floats, columns: Indices, n_support: int, limit: float) -> None:
    """As `standardise`, for some columns, whose scores stop at `limit`."""
    top = np.float32(limit)
    for place in range(len(columns)):
        values = x[columns[place]]
        centre, scale = _centre_and_scale(values[:n_support])
        for row in range(len(values)):
            values[row] = min(max((values[row] - centre) * scale, -top), top)


@kernel
def _centre_and_scale(support: Floats) -> tuple[np.float32, np.float32]:
    mean, deviation = mean_and_deviation(support)
    return np.float32(mean), np.float32(1 / deviation if deviation > FLAT else 0)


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
    out = np.empty(x.shape, np.float32)
    for column in range(len(x)):
        source, target = x[column], out[column]
        for row in range(len(source)):
            target[row] = 0
        for level in range(edges.shape[1]):
            edge = edges[column, level]
            if edge < np.inf:
                for row in range(len(source)):
                    target[row] += np.float32(source[row] > edge)
    return out


@kernel
def share_edges(weights: Floats, levels: Indices) -> Floats:
    """Edges that cut [0, 1] in proportion to each column's first `levels` weights."""
    edges = np.empty(weights.shape, np.float32)
    for column in range(len(weights)):
        whole = total = 0.0
        for level in range(levels[column]):
            whole += weights[column, level]
        for level in range(weights.shape[1]):
            total += weights[column, level]
            edges[column, level] = total / whole if level < levels[column] - 1 else np.inf
    return edges


def quantile_codes(x: Floats, n_support: int, shares: Floats) -> Floats:
    """Cut each column at the support quantiles that `share_edges` gave."""
    return bucket(x, _quantiles(sorted_support(x, n_support), shares))


def sorted_support(x: Floats, n_support: int) -> Floats:
    ordered = x[..., :n_support].copy()
    ordered.sort()
    return ordered


@kernel
def _quantiles(ordered: Floats, shares: Floats) -> Floats:
    edges = np.empty(shares.shape, np.float32)
    last = ordered.shape[1] - 1
    for column in range(len(shares)):
        for level in range(shares.shape[1]):
            share = shares[column, level]
            edges[column, level] = ordered[column, min(int(share * last), last - 1)] if share <= 1 else np.inf
    return edges


# Without AVX-512, NumPy has SIMD loops for exp, log and tanh, but none for powers, expm1 or log1p.
def power(x: Floats, exponent: float | Floats) -> Floats:
    """x^exponent for x ≥ 0. A caller that can pass 0 silences the warning of its logarithm."""
    logs = np.log(x)
    logs *= exponent
    return np.exp(logs, out=logs)


def expm1(x: Floats) -> Floats:
    return np.tanh(0.5 * x) * (np.exp(x) + 1)


def softplus(x: Floats) -> Floats:
    return np.log(1 + np.exp(x))


def sigmoid(x: Floats) -> Floats:
    return 0.5 * np.tanh(0.5 * x) + 0.5
