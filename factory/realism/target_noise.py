"""Student-t noise on a regression target."""

from factory.draws import Draws
from factory.knobs import uniform
from factory.realism.heavy_tails import student
from factory.table import Module, Table


class TargetNoise(Module):
    task = "regression"

    scale: float = uniform()
    index: float = uniform(2, 20)  # degrees of freedom

    def apply(self, table: Table, draws: Draws) -> None:
        table.y = table.score() + self.scale * student(draws.normal(1)[0], self.index)
