"""Records that were entered twice: some rows are copies of a support row, with its target."""

import numpy as np

from factory.prior.draws import Draws, Indices
from factory.prior.knobs import log_uniform
from factory.prior.registry import register
from factory.prior.table import Module, Table


@register
class RepeatedRows(Module):
    name = "repeated_rows"
    stage = "target"
    position = 2000  # last, since any later noise would tell a copy from its original
    p = 0.25

    rate: float = log_uniform(0.001, 0.5, default=(0.015, 0.1))  # the share of rows that are copies

    def apply(self, table: Table, draws: Draws) -> Indices:
        chance, place = draws.uniform(2)
        copies = (chance < self.rate).nonzero()[0]
        originals = (place[copies] * table.n_support).astype(np.intp)
        table.x[:, copies], table.y[copies] = table.x[:, originals], table.y[originals]
        table.missing[:, copies] = table.missing[:, originals]
        return np.arange(table.width)
