"""A regression target with two modes. A feature sets the odds of each row's mode."""

import numpy as np

from factory.prior.columns import sigmoid
from factory.prior.draws import Draws
from factory.prior.knobs import uniform
from factory.prior.table import Module, Table


class TargetMixture(Module):
    task = "regression"

    separation: float = uniform()  # between the modes, in deviations of the score
    slope: float = uniform()  # of the odds' logit in the feature; 0 is a coin toss

    def apply(self, table: Table, draws: Draws) -> None:
        upper = sigmoid(self.slope * table.z(draws.below(table.kept, 1)))
        table.y = table.score() + np.copysign(self.separation / 2, upper - draws.uniform(1))[0]
