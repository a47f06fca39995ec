"""Coarse measurements: a column stays a number, and takes only a few values."""

import numpy as np

from factory.prior.columns import FLAT, deviations, quantile_codes, share_edges
from factory.prior.draws import Draws, Floats, Indices
from factory.prior.knobs import choice, fraction, integer, log_uniform
from factory.prior.registry import register
from factory.prior.table import Module, Table


@register
class Coarsening(Module):
    name = "coarsening"
    stage = "target"
    position = 900  # after every shift, which would spread the values out again
    p = 0.2

    share: float = fraction(default=(0.3, 1))
    bins: str = choice("grid", "quantile")
    levels: int = integer(2, 1000, default=8)  # each column has from 2 to this many, log-uniformly
    step: float = log_uniform(default=(0.25, 2))  # of the grid, in support deviations

    def apply(self, table: Table, draws: Draws) -> Indices:
        columns = table.pick(self.share, draws)
        z, n = table.z(columns), table.n_support
        levels = (2 * ((self.levels + 1) / 2) ** draws.rng.random(len(columns))).astype(np.intp)
        coarse = self._rounded(z, levels) if self.bins == "grid" else self._bin_means(z, levels, n)
        varies = deviations(coarse, n)[:, 0] > FLAT  # a column that would have one value left stays as it was
        table.x[columns[varies]] = coarse[varies]
        return columns[varies]

    def _rounded(self, z: Floats, levels: Indices) -> Floats:
        lowest = -(levels[:, None] // 2)
        steps = np.rint(z / self.step).astype(np.intp).clip(lowest, lowest + levels[:, None] - 1)
        return self.step * steps.astype(np.float32)

    def _bin_means(self, z: Floats, levels: Indices, n_support: int) -> Floats:
        """Bins of equal frequency, each shown as the mean of its support rows."""
        codes = quantile_codes(z, n_support, share_edges(np.ones((len(z), self.levels), np.float32), levels))
        for values, bins in zip(z, codes.astype(np.intp), strict=True):
            counts = np.bincount(bins[:n_support])
            filled = counts.nonzero()[0]  # ties leave some bins with no support row
            means = np.bincount(bins[:n_support], values[:n_support])[filled] / counts[filled]
            values[:] = means[filled[:-1].searchsorted(bins)]
        return z
