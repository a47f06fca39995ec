"""Covariate shift: an affine map of some columns, on query rows only (eq. 11)."""

from factory.prior.draws import Draws, Indices
from factory.prior.knobs import fraction, uniform
from factory.prior.registry import register
from factory.prior.shift.affine import displacement
from factory.prior.table import Module, Table


@register
class Covariate(Module):
    name = "covariate"
    group = "shift"
    stage = "target"
    position = 260
    p = 0.15

    share: float = fraction(default=(0.1, 0.4))
    scale: float = uniform(1, 10, default=(1.1, 1.6))
    offset: float = uniform(default=(0.25, 1))

    def apply(self, table: Table, draws: Draws) -> Indices:
        columns = table.pick(self.share, draws)
        query = slice(table.n_support, None)
        table.x[columns, query] += displacement(table, columns, self.scale, self.offset, draws)[:, query]
        return columns
