"""A hidden cause of both the score and some columns (eq. 8)."""

from factory.prior.columns import standardise
from factory.prior.draws import Draws, Indices
from factory.prior.knobs import fraction, uniform
from factory.prior.registry import register
from factory.prior.table import Module, Table


@register
class Confounding(Module):
    name = "confounding"
    group = "shift"
    position = 170
    p = 0.3

    share: float = fraction(default=(0.15, 0.35))
    strength: float = uniform(default=(0.2, 0.6))  # α_x and α_y, in support deviations

    def apply(self, table: Table, draws: Draws) -> Indices:
        columns = table.pick(self.share, draws)
        if len(columns):
            hidden = self.strength * standardise(draws.normal(1), table.n_support)
            table.x[columns] += table.deviation(columns) * hidden
            table.y = table.score() + hidden[0]
            table.graph.add_effect(table.graph.add_node("confounder"), self.name, columns.tolist(), target=True)
        return columns
