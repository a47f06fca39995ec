"""A hidden cause of both the score and some columns (eq. 8)."""

from factory.prior.columns import standardise
from factory.prior.draws import Draws, Indices
from factory.prior.knobs import fraction, uniform
from factory.prior.table import Module, Table


class Confounding(Module):
    share: float = fraction()
    strength: float = uniform()  # α_x and α_y, in support deviations

    def apply(self, table: Table, draws: Draws) -> Indices:
        columns = table.pick(self.share, draws)
        if len(columns):
            hidden = self.strength * standardise(draws.normal(1), table.n_support)
            table.x[columns] += table.deviation(columns) * hidden
            table.y = table.score() + hidden[0]
        return columns
