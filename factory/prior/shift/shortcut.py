"""Columns that give the target away in the support, and weaken or invert in the query (eqs. 9 and 10)."""

import numpy as np

from factory.prior.draws import Draws, Indices
from factory.prior.knobs import fraction, uniform
from factory.prior.table import Module, Table


class Shortcut(Module):
    share: float = fraction()
    strength: float = uniform()  # λ
    noise: float = uniform(0.01, 20)  # the deviation of ε
    retained: float = fraction()  # ρ
    flip: float = fraction()  # each column's chance that s is -1

    def apply(self, table: Table, draws: Draws) -> Indices:
        columns = table.claim(table.count(self.share))
        signal = np.tile(self.strength * table.score(), (len(columns), 1))
        signal[:, table.n_support :] *= self.retained * draws.signs(len(columns), self.flip)
        table.x[columns] = signal + self.noise * draws.normal(len(columns))
        return columns
