"""Categories whose codes carry no order: equally common ones, or Zipf frequencies coded by rank."""

import numpy as np

from factory.prior.columns import quantile_codes, share_edges
from factory.prior.draws import Draws, Indices
from factory.prior.knobs import choice, fraction, integer, uniform
from factory.prior.registry import register
from factory.prior.table import NOMINAL, Module, Table


@register
class Nominal(Module):
    name = "nominal"
    position = 80
    p = 0.2

    share: float = fraction(default=(0.05, 0.25))
    codes: str = choice("shuffled", "zipf")
    levels: int = integer(2, 200, default=(3, 8))  # each column has from 2 to this many
    exponent: float = uniform(0, 4, default=(0.8, 1.8))  # Zipf's: code k is as common as (k + 1)^-exponent

    def apply(self, table: Table, draws: Draws) -> Indices:
        columns = table.pick(self.share, draws)
        levels = 2 + draws.below(self.levels - 1, len(columns))
        # Sorting random keys, with the unused levels last, permutes each column's own codes.
        keys = draws.shares(len(columns), self.levels) + (np.arange(self.levels) >= levels[:, None])
        codes = keys.argsort(axis=1).astype(np.float32)
        weights = (codes + 1) ** -(self.exponent if self.codes == "zipf" else 0)
        x = table.x.take(columns, axis=0)
        bins = quantile_codes(x, table.n_support, share_edges(weights, levels)).astype(np.intp)
        table.x[columns] = codes.take(bins + self.levels * np.arange(len(columns))[:, None])
        table.types[columns] = NOMINAL
        return columns
