"""Right-censoring, as of survival times: a row reports the lesser of its target and its limit."""

import numpy as np

from factory.prior.draws import Draws
from factory.prior.knobs import uniform
from factory.prior.registry import register
from factory.prior.table import Module, Table


@register
class Censoring(Module):
    name = "censoring"
    stage = "target"
    position = 240
    p = 0.1
    task = "regression"

    rate: float = uniform(0, 0.8, default=(0.05, 0.25))  # of the support rows
    # Of the limits between rows, in deviations of the target; 0 is one ceiling for all.
    spread: float = uniform(default=(0, 0.5))

    def apply(self, table: Table, draws: Draws) -> None:
        y, offsets = table.score(), self.spread * draws.normal(1)[0]
        excess = np.sort((y - offsets)[: table.n_support])
        table.y = np.minimum(y, offsets + excess[round((1 - self.rate) * (table.n_support - 1))])
