"""Covariate shift: an affine map of some columns, on query rows only (eq. 11)."""

from factory.prior.draws import Draws, Indices
from factory.prior.knobs import fraction, uniform
from factory.prior.shift.affine import displacement
from factory.prior.table import Module, Table


class Covariate(Module):
    share: float = fraction()
    scale: float = uniform(1, 10)
    offset: float = uniform()

    def apply(self, table: Table, draws: Draws) -> Indices:
        columns = table.pick(self.share, draws)
        query = slice(table.n_support, None)
        table.x[columns, query] += displacement(table, columns, self.scale, self.offset, draws)[:, query]
        return columns
