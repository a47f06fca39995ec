"""Support-only preprocessing: the monotone maps that analysts apply before modelling."""

import functools
from collections.abc import Callable
from statistics import NormalDist

import numpy as np

from factory.prior.columns import FLAT, power, skewness, sorted_support, standardise
from factory.prior.draws import Draws, Floats, Indices
from factory.prior.kernels import kernel
from factory.prior.knobs import choice, fraction, integer
from factory.prior.registry import register
from factory.prior.table import Module, Table


def _power(z: Floats, n_support: int) -> Floats:
    """Yeo-Johnson, with the exponent that leans against the support's skew."""
    exponent = 1 - np.copysign(1, z) * np.tanh(skewness(z, n_support)) * 0.9
    return np.copysign((power(1 + np.abs(z), exponent) - 1) / exponent, z)


def _log(z: Floats, n_support: int) -> Floats:
    return np.log(1 + np.maximum(z - z[:, :n_support].min(axis=1, keepdims=True), 0))


def _through_quantiles(z: Floats, n_support: int, levels: Floats) -> Floats:
    """Map evenly spaced support quantiles to `levels`, and interpolate between them."""
    ranks = np.arange(len(levels)) * (n_support - 1) // (len(levels) - 1)
    return _interpolate(z, sorted_support(z, n_support).take(ranks, axis=1), levels)


@functools.cache
def _levels(knots: int, gaussian: bool) -> Floats:
    shares = np.linspace(0, 1, knots)
    return np.array([*map(NormalDist().inv_cdf, shares.clip(0.002, 0.998))] if gaussian else shares, np.float32)


@kernel
def _interpolate(x: Floats, knots: Floats, levels: Floats) -> Floats:
    """`np.interp` for each column, as a sum of ramps: with no search to branch on, it vectorises."""
    out = np.empty(x.shape, np.float32)
    for column in range(len(x)):
        source, target, lowest = x[column], out[column], levels[0]
        for row in range(len(source)):
            target[row] = lowest
        for knot in range(len(levels) - 1):
            start = knots[column, knot]
            run = max(knots[column, knot + 1] - start, np.float32(FLAT))
            slope = (levels[knot + 1] - levels[knot]) / run
            for row in range(len(source)):
                target[row] += slope * min(max(source[row] - start, np.float32(0)), run)
    return out


_MAPS: dict[str, Callable[[Floats, int], Floats]] = {"standard": standardise, "power": _power, "log": _log}


@register
class Rescale(Module):
    name = "rescale"
    position = 10
    p = 0.3

    share: float = fraction(default=(0.3, 1))
    map: str = choice(
        *_MAPS,
        "quantile",
        "rank_gaussian",
        default={"standard": 15, "power": 20, "log": 15, "quantile": 25, "rank_gaussian": 25},
    )
    knots: int = integer(2, 250, default=25)  # the support quantiles at which the last two maps are exact

    def apply(self, table: Table, draws: Draws) -> Indices:
        columns = table.pick(self.share, draws)
        z = table.z(columns)
        if self.map in _MAPS:
            table.x[columns] = _MAPS[self.map](z, table.n_support)
        else:
            table.x[columns] = _through_quantiles(z, table.n_support, _levels(self.knots, self.map == "rank_gaussian"))
        return columns
