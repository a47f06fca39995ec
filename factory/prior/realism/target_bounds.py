"""A regression target squashed into [0, 1]."""

from factory.prior.columns import sigmoid
from factory.prior.draws import Draws
from factory.prior.knobs import uniform
from factory.prior.table import Module, Table


class TargetBounds(Module):
    task = "regression"

    slope: float = uniform(0.1, 10)

    def apply(self, table: Table, draws: Draws) -> None:
        table.y = sigmoid(self.slope * table.score())
