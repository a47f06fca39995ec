"""Engineered columns: random linear combinations of other columns."""

from factory.prior.draws import Draws, Indices
from factory.prior.knobs import fraction, integer
from factory.prior.registry import register
from factory.prior.table import Module, Table


@register
class Combinations(Module):
    name = "combinations"
    position = 50
    p = 0.12

    share: float = fraction(default=(0.03, 0.1))
    terms: int = integer(2, 8, default=(2, 3))

    def apply(self, table: Table, draws: Draws) -> Indices:
        columns = table.new_columns(table.count(self.share))
        count, terms = len(columns), min(self.terms, table.kept)
        sources = draws.permutation(table.kept).take(range(count * terms), mode="wrap")
        z = table.z(sources).reshape(count, terms, table.rows)
        table.x[columns] = (draws.weights(count, 1, terms) @ z)[:, 0]
        table.graph.add_derived(self.name, columns, sources.reshape(count, terms))
        return columns
