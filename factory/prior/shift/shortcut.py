"""Columns that give the target away in the support, and weaken or invert in the query (eqs. 9 and 10)."""

import numpy as np

from factory.prior.draws import Draws, Indices
from factory.prior.knobs import fraction, uniform
from factory.prior.registry import register
from factory.prior.table import Module, Table


@register
class Shortcut(Module):
    name = "shortcut"
    group = "shift"
    stage = "target"
    position = 250
    p = 0.05

    share: float = fraction(default=(0.02, 0.1))
    strength: float = uniform(default=(0.5, 1))  # λ
    noise: float = uniform(0.01, 20, default=(0.4, 0.9))  # the deviation of ε
    retained: float = fraction(default=(0.4, 0.9))  # ρ
    flip: float = fraction(default=(0.1, 0.5))  # each column's chance that s is -1

    def apply(self, table: Table, draws: Draws) -> Indices:
        columns = table.new_columns(table.count(self.share))
        signal = np.tile(self.strength * table.score(), (len(columns), 1))
        signal[:, table.n_support :] *= self.retained * draws.signs(len(columns), self.flip)
        table.x[columns] = signal + self.noise * draws.normal(len(columns))
        for column in columns.tolist():
            table.graph.columns[column] = table.graph.add_node(self.name, [table.graph.target], self.name)
        return columns
