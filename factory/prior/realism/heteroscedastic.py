"""Measurement noise that grows away from a column's centre: x + σ·exp(α|z|)·ε (eq. 4)."""

import numpy as np

from factory.prior.draws import Draws, Indices
from factory.prior.knobs import fraction, log_uniform, uniform
from factory.prior.registry import register
from factory.prior.table import Module, Table


@register
class Heteroscedastic(Module):
    name = "heteroscedastic"
    position = 60
    p = 0.2

    share: float = fraction(default=(0.05, 0.2))
    sigma: float = log_uniform(default=(0.03, 0.12))  # in support deviations
    alpha: float = uniform(0, 2, default=(0.3, 0.6))

    def apply(self, table: Table, draws: Draws) -> Indices:
        columns = table.pick(self.share, draws)
        z = table.z(columns)
        table.x[columns] = z + self.sigma * np.exp(self.alpha * np.abs(z)) * draws.normal(len(columns))
        return columns
