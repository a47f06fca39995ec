"""Gross errors: rare cells thrown many deviations away."""

import numpy as np

from factory.prior.draws import Draws, Indices
from factory.prior.knobs import fraction, log_uniform
from factory.prior.registry import register
from factory.prior.table import Module, Table


@register
class Outliers(Module):
    name = "outliers"
    position = 140
    p = 0.2

    share: float = fraction(default=(0.05, 0.3))
    rate: float = fraction(default=(0.001, 0.01))  # of the cells in those columns
    size: float = log_uniform(1, 100, default=(6, 20))  # a cell moves by half to all of this many support deviations

    def apply(self, table: Table, draws: Draws) -> Indices:
        columns = table.pick(self.share, draws)
        centred = draws.uniform(len(columns)) - 0.5
        # One draw decides whether a cell is hit and, given that it is, which way and how far.
        column, row = np.divmod((np.abs(centred) < self.rate / 2).ravel().nonzero()[0], table.rows)
        hit = centred[column, row]
        jump = self.size * (np.copysign(0.5, hit) + hit / self.rate)
        table.x[columns[column], row] += jump * table.deviation(columns)[column, 0]
        return columns
