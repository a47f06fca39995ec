"""Amounts that are often exactly zero: everything below a support quantile becomes 0."""

import numpy as np

from factory.prior.draws import Draws, Indices
from factory.prior.knobs import fraction, uniform
from factory.prior.table import Module, Table


class Floors(Module):
    share: float = fraction()
    rate: float = uniform(0, 0.95)  # each column has up to this share of zeros

    def apply(self, table: Table, draws: Draws) -> Indices:
        columns = table.pick(self.share, draws)
        z = table.z(columns)
        ranks = draws.below(int(self.rate * table.n_support), len(columns))
        floors = np.sort(z[:, : table.n_support])[np.arange(len(columns)), ranks]
        table.x[columns] = np.maximum(z - floors[:, None], 0)
        return columns
