"""Engineered columns: products of other columns."""

from factory.prior.draws import Draws, Indices
from factory.prior.knobs import fraction, integer
from factory.prior.registry import register
from factory.prior.table import Module, Table


@register
class Interactions(Module):
    name = "interactions"
    position = 20
    p = 0.12

    share: float = fraction(default=(0.03, 0.1))
    degree: int = integer(2, 4, default=2)

    def apply(self, table: Table, draws: Draws) -> Indices:
        columns = table.new_columns(table.count(self.share))
        sources = draws.below(table.kept, self.degree, len(columns))
        table.x[columns] = table.z(sources.ravel()).reshape(*sources.shape, table.rows).prod(axis=0)
        table.graph.add_derived(self.name, columns, sources.T)
        return columns
