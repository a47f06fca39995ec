"""Student-t noise on a regression target."""

from factory.prior.draws import Draws
from factory.prior.knobs import uniform
from factory.prior.realism.heavy_tails import student
from factory.prior.table import Module, Table


class TargetNoise(Module):
    task = "regression"

    scale: float = uniform()
    index: float = uniform(2, 20)  # degrees of freedom

    def apply(self, table: Table, draws: Draws) -> None:
        table.y = table.score() + self.scale * student(draws.normal(1)[0], self.index)
