"""Measurement noise that grows away from a column's centre: x + σ·exp(α|z|)·ε (eq. 4)."""

import numpy as np

from factory.prior.draws import Draws, Indices
from factory.prior.knobs import fraction, log_uniform, uniform
from factory.prior.table import Module, Table


class Heteroscedastic(Module):
    share: float = fraction()
    sigma: float = log_uniform()  # in support deviations
    alpha: float = uniform(0, 2)

    def apply(self, table: Table, draws: Draws) -> Indices:
        columns = table.pick(self.share, draws)
        z = table.z(columns)
        table.x[columns] = z + self.sigma * np.exp(self.alpha * np.abs(z)) * draws.normal(len(columns))
        return columns
