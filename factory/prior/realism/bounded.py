"""Proportions: columns squashed into [0, 1]."""

from factory.prior.columns import sigmoid
from factory.prior.draws import Draws, Indices
from factory.prior.knobs import fraction, uniform
from factory.prior.registry import register
from factory.prior.table import BOUNDED, Module, Table


@register
class Bounded(Module):
    name = "bounded"
    position = 100
    p = 0.2

    share: float = fraction(default=(0.05, 0.25))
    slope: float = uniform(0.1, 10, default=(0.8, 2))
    offset: float = uniform(0, 4, default=(0, 1.5))  # each column's centre moves by up to this, in logits

    def apply(self, table: Table, draws: Draws) -> Indices:
        columns = table.pick(self.share, draws)
        offsets = draws.between(-self.offset, self.offset, len(columns))
        table.x[columns] = sigmoid(self.slope * table.z(columns) + offsets)
        table.types[columns] = BOUNDED
        return columns
