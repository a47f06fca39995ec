"""Student-t noise on a regression target."""

from factory.prior.draws import Draws
from factory.prior.knobs import uniform
from factory.prior.realism.heavy_tails import student
from factory.prior.registry import register
from factory.prior.table import Module, Table


@register
class TargetNoise(Module):
    name = "target_noise"
    stage = "target"
    position = 210
    p = 0.2
    task = "regression"

    scale: float = uniform(default=(0.05, 0.2))
    index: float = uniform(2, 20, default=(3, 6))  # degrees of freedom

    def apply(self, table: Table, draws: Draws) -> None:
        table.y = table.score() + self.scale * student(draws.normal(1)[0], self.index)
