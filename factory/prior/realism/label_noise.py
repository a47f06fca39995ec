"""Wrong labels: a share of rows moves to another class, chosen uniformly."""

import numpy as np
from numpy.typing import NDArray

from factory.prior.draws import Draws, Floats
from factory.prior.kernels import kernel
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
        _flip(table.y, chance, step, float(self.rate), np.zeros(table.n_classes, np.bool_), table.n_support)


@kernel
def _flip(y: Floats, chance: Floats, step: Floats, rate: float, seen: NDArray[np.bool_], n_support: int) -> None:
    for row in range(len(y)):
        label = int(y[row])
        if row < n_support and not seen[label]:  # it keeps its label, so that no class leaves the support
            seen[label] = True
        elif chance[row] < rate:
            y[row] = (label + 1 + int(np.float64(step[row]) * (len(seen) - 1))) % len(seen)
