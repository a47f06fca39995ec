"""A regression target squashed into [0, 1]."""

from factory.columns import sigmoid
from factory.draws import Draws
from factory.knobs import uniform
from factory.table import Module, Table


class TargetBounds(Module):
    task = "regression"

    slope: float = uniform(0.1, 10)

    def apply(self, table: Table, draws: Draws) -> None:
        table.y = sigmoid(self.slope * table.score())
