"""Support-only preprocessing: the monotone maps that analysts apply before modelling."""

from collections.abc import Callable
from statistics import NormalDist

import numpy as np

from factory.prior.columns import FLAT, skewness, standardise
from factory.prior.draws import Draws, Floats, Indices
from factory.prior.kernels import kernel
from factory.prior.knobs import choice, fraction
from factory.prior.registry import register
from factory.prior.table import Module, Table

_KNOTS = np.linspace(0, 1, 25)
_UNIFORM = _KNOTS.astype(np.float32)
_GAUSSIAN = np.array([NormalDist().inv_cdf(level) for level in _KNOTS.clip(0.002, 0.998)], np.float32)


def _power(z: Floats, n_support: int) -> Floats:
    """Yeo-Johnson, with the exponent that leans against the support's skew."""
    exponent = 1 - np.copysign(1, z) * np.tanh(skewness(z, n_support)) * 0.9
    return np.copysign(((1 + np.abs(z)) ** exponent - 1) / exponent, z)


def _log(z: Floats, n_support: int) -> Floats:
    return np.log1p(np.maximum(z - z[:, :n_support].min(axis=1, keepdims=True), 0))


def _through_quantiles(z: Floats, n_support: int, levels: Floats) -> Floats:
    knots = np.sort(z[:, :n_support]).take((_KNOTS * (n_support - 1)).astype(np.intp), axis=1)
    return _interpolate(z, knots, levels)


@kernel
def _interpolate(x: Floats, knots: Floats, levels: Floats) -> Floats:
    """`np.interp` for each column, as a sum of ramps: with no search to branch on, it vectorises."""
    out = np.full(x.shape, levels[0], np.float32)
    for column in range(len(x)):
        source, target = x[column], out[column]
        for knot in range(len(levels) - 1):
            start = knots[column, knot]
            run = max(knots[column, knot + 1] - start, np.float32(FLAT))
            slope = (levels[knot + 1] - levels[knot]) / run
            for row in range(len(source)):
                target[row] += slope * min(max(source[row] - start, np.float32(0)), run)
    return out


_MAPS: dict[str, Callable[[Floats, int], Floats]] = {
    "standard": standardise,
    "power": _power,
    "log": _log,
    "quantile": lambda z, n_support: _through_quantiles(z, n_support, _UNIFORM),
    "rank_gaussian": lambda z, n_support: _through_quantiles(z, n_support, _GAUSSIAN),
}


@register
class Rescale(Module):
    name = "rescale"
    position = 10
    p = 0.3

    share: float = fraction(default=(0.3, 1))
    map: str = choice(*_MAPS, default={"standard": 15, "power": 20, "log": 15, "quantile": 25, "rank_gaussian": 25})

    def apply(self, table: Table, draws: Draws) -> Indices:
        columns = table.pick(self.share, draws)
        table.x[columns] = _MAPS[self.map](table.z(columns), table.n_support)
        return columns
