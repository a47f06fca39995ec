"""Amounts that are often exactly zero: everything below a support quantile becomes 0."""

import numpy as np

from factory.prior.draws import Draws, Indices
from factory.prior.knobs import fraction, uniform
from factory.prior.registry import register
from factory.prior.table import Module, Table


@register
class Floors(Module):
    name = "floors"
    position = 130
    p = 0.3

    share: float = fraction(default=(0.1, 0.5))
    rate: float = uniform(0, 0.95, default=(0.5, 0.9))  # each column has up to this share of zeros

    def apply(self, table: Table, draws: Draws) -> Indices:
        columns = table.pick(self.share, draws)
        z = table.z(columns)
        ranks = draws.below(int(self.rate * table.n_support), len(columns))
        floors = np.sort(z[:, : table.n_support])[np.arange(len(columns)), ranks]
        table.x[columns] = np.maximum(z - floors[:, None], 0)
        return columns
