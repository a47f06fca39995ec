"""A regression target with two modes. A feature sets the odds of each row's mode."""

import numpy as np

from factory.prior.columns import sigmoid
from factory.prior.draws import Draws
from factory.prior.knobs import uniform
from factory.prior.registry import register
from factory.prior.table import Module, Table


@register
class TargetMixture(Module):
    name = "target_mixture"
    stage = "target"
    position = 200
    p = 0.1
    task = "regression"

    separation: float = uniform(default=(1, 3))  # between the modes, in deviations of the score
    slope: float = uniform(default=(2, 8))  # of the odds' logit in the feature; 0 is a coin toss

    def apply(self, table: Table, draws: Draws) -> None:
        drivers = draws.below(table.kept, 1)
        upper = sigmoid(self.slope * table.z(drivers))
        table.graph.add_effect(table.graph.columns[drivers[0]], self.name, target=True)
        table.y = table.score() + np.copysign(self.separation / 2, upper - draws.uniform(1))[0]
