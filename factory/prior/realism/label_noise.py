"""Wrong labels: a share of rows moves to another class, chosen uniformly."""

import numpy as np

from factory.prior.draws import Draws
from factory.prior.knobs import uniform
from factory.prior.registry import register
from factory.prior.table import Module, Table


@register
class LabelNoise(Module):
    name = "label_noise"
    stage = "target"
    position = 190
    p = 0.3
    task = "classification"

    rate: float = uniform(0, 0.5, default=(0.01, 0.05))

    def apply(self, table: Table, draws: Draws) -> None:
        chance, step = draws.uniform(2)
        flipped = chance < self.rate
        # Each class's first support row keeps its label, so that no class leaves the support.
        support = table.y[: table.n_support]
        flipped[(support == np.arange(table.n_classes, dtype=np.float32)[:, None]).argmax(axis=1)] = False
        table.y[flipped] = (table.y[flipped] + 1 + np.floor(step[flipped] * (table.n_classes - 1))) % table.n_classes
