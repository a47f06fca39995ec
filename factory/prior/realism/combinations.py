"""Engineered columns: random linear combinations of other columns."""

from factory.prior.draws import Draws, Indices
from factory.prior.knobs import fraction, integer
from factory.prior.table import Module, Table


class Combinations(Module):
    share: float = fraction()
    terms: int = integer(2, 8)

    def apply(self, table: Table, draws: Draws) -> Indices:
        columns = table.claim(table.count(self.share))
        count, terms = len(columns), min(self.terms, table.kept)
        sources = draws.rng.permutation(table.kept).take(range(count * terms), mode="wrap")
        z = table.z(sources).reshape(count, terms, table.rows)
        table.x[columns] = (draws.weights(count, 1, terms) @ z)[:, 0]
        return columns
