"""A regression target squashed into [0, 1]."""

from factory.prior.columns import sigmoid
from factory.prior.draws import Draws
from factory.prior.knobs import uniform
from factory.prior.registry import register
from factory.prior.table import Module, Table


@register
class TargetBounds(Module):
    name = "target_bounds"
    stage = "target"
    position = 230
    p = 0.1
    task = "regression"

    slope: float = uniform(0.1, 10, default=(0.8, 2))

    def apply(self, table: Table, draws: Draws) -> None:
        table.y = sigmoid(self.slope * table.score())
