"""Ordered levels 0, 1, 2, …, from bins of equal width or at random support quantiles."""

import numpy as np

from factory.prior.columns import quantile_codes, share_edges
from factory.prior.draws import Draws, Indices
from factory.prior.knobs import choice, fraction, integer
from factory.prior.registry import register
from factory.prior.table import ORDINAL, Module, Table


@register
class Ordinal(Module):
    name = "ordinal"
    position = 70
    p = 0.4

    share: float = fraction(default=(0.05, 0.45))
    bins: str = choice("uniform", "quantile", default={"uniform": 4, "quantile": 6})
    levels: int = integer(2, 100, default=(2, 10))  # each column has from 2 to this many

    def apply(self, table: Table, draws: Draws) -> Indices:
        columns = table.pick(self.share, draws)
        levels = 2 + draws.below(self.levels - 1, len(columns))
        z = table.z(columns)
        if self.bins == "quantile":
            shares = share_edges(draws.shares(len(columns), self.levels) + 0.2, levels)
            table.x[columns] = quantile_codes(z, table.n_support, shares)
        else:  # the bins span two deviations either side of the mean
            top = levels[:, None].astype(np.float32)
            table.x[columns] = np.minimum(np.floor(np.maximum(z + 2, 0) * (top / 4)), top - 1)
        table.types[columns] = ORDINAL
        return columns
