"""Engineered columns: products of other columns."""

from factory.prior.draws import Draws, Indices
from factory.prior.knobs import fraction, integer
from factory.prior.table import Module, Table


class Interactions(Module):
    share: float = fraction()
    degree: int = integer(2, 4)

    def apply(self, table: Table, draws: Draws) -> Indices:
        columns = table.claim(table.count(self.share))
        factors = table.z(draws.below(table.kept, self.degree * len(columns)))
        table.x[columns] = factors.reshape(self.degree, len(columns), table.rows).prod(axis=0)
        return columns
