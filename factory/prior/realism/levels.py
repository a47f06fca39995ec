"""Nominal columns with many levels: up to a few hundred, or so many that most levels have only a few rows."""

import numpy as np

from factory.prior.draws import Draws, Floats, Indices
from factory.prior.knobs import fraction, integer, uniform
from factory.prior.registry import register
from factory.prior.table import BOUNDED, CONTINUOUS, NOMINAL, Module, Table


@register
class ManyLevels(Module):
    name = "many_levels"
    position = 85
    p = 0.2

    share: float = fraction(default=(0.05, 0.3))
    levels: int = integer(2, 200, default=200)  # each column has from 2 to this many
    exponent: float = uniform(0, 4, default=(0, 1.5))  # Zipf's: the k-th commonest level has the weight k^-exponent

    def apply(self, table: Table, draws: Draws) -> Indices:
        columns = table.pick(self.share, draws)
        for column in columns:
            _recode(table, column, (2, self.levels), self.exponent, draws)
        return columns


@register
class HighCardinality(Module):
    name = "high_cardinality"
    position = 86
    p = 0.1

    count: int = integer(1, 5000, default=(1, 3))  # of columns, of any type
    # Each has up to one level per support row, and at least this many, or one per two rows if that is fewer.
    min_levels: int = integer(2, 100_000, default=201)
    exponent: float = uniform(0, 4, default=(0, 1.5))

    def apply(self, table: Table, draws: Draws) -> Indices:
        columns = draws.rng.permutation(table.width)[: self.count]
        levels = min(self.min_levels, table.n_support // 2), table.n_support
        for column in columns:
            _recode(table, column, levels, self.exponent, draws)
        return columns


def _recode(table: Table, column: int, levels: tuple[int, int], exponent: float, draws: Draws) -> None:
    """Cut a column at support quantiles into a log-uniform number of levels, with shuffled codes.

    The levels of a discrete column are split and never merged, so its new codes say all that the old ones did.
    """
    n, values, edges = table.n_support, table.x[column], np.empty(0, np.intp)
    if table.types[column] not in (CONTINUOUS, BOUNDED):
        old = np.unique(values[:n])
        # Each old level is spread over a unit interval of its own.
        values, edges = old[:-1].searchsorted(values) + draws.uniform(1)[0].astype(float), np.arange(1, len(old))
    count = min(int(levels[0] * ((levels[1] + 1) / levels[0]) ** draws.rng.random()), n)
    weights = draws.rng.permutation(np.arange(1.0, count + 1) ** -exponent)
    # Every level gets one support row, and its share of the others.
    starts = np.arange(1, count) + (weights.cumsum()[:-1] / weights.sum() * (n - count)).astype(np.intp)
    cuts = np.union1d(edges, np.sort(values[:n])[starts])
    codes: Floats = draws.rng.permutation(len(cuts) + 1).astype(np.float32)
    table.x[column], table.types[column] = codes[cuts.searchsorted(values, "right")], NOMINAL
