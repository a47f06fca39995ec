"""Regime drift: after each change point, some columns follow another affine map."""

import numpy as np

from factory.prior.columns import sigmoid
from factory.prior.draws import Draws, Indices
from factory.prior.knobs import choice, fraction, integer, uniform
from factory.prior.registry import register
from factory.prior.shift.affine import displacement
from factory.prior.table import Module, Table


@register
class Regimes(Module):
    name = "regimes"
    group = "shift"
    stage = "target"
    position = 270
    p = 0.1

    share: float = fraction(default=(0.1, 0.4))
    changes: int = integer(1, 20, default=(1, 3))
    blend: str = choice("abrupt", "sigmoid")
    width: float = uniform(0.001, 1, default=(0.01, 0.05))  # of a sigmoid blend, as a share of the rows
    scale: float = uniform(1, 10, default=(1.1, 1.6))
    offset: float = uniform(default=(0.25, 1))

    def apply(self, table: Table, draws: Draws) -> Indices:
        columns = table.pick(self.share, draws)
        time = np.arange(table.rows, dtype=np.float32) / table.rows
        since = time - np.sort(draws.between(0.15, 0.85, self.changes), axis=0)
        presence = sigmoid(since / self.width) if self.blend == "sigmoid" else (since >= 0).astype(np.float32)
        presence[:-1] -= presence[1:]  # a regime fades out as the next one comes in
        table.x[columns] += sum(
            weight * displacement(table, columns, self.scale, self.offset, draws) for weight in presence
        )
        return columns
