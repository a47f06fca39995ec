"""Your own realism module and mechanism. Build with them: factory build --recipe examples/own_module.toml --n 1000"""

import numpy as np

from factory.prior import Draws, Floats, Indices, Mechanism, Module, Table, fraction, log_uniform, register


@register
class Quantisation(Module):
    """Measurements recorded to a fixed precision."""

    name = "quantisation"
    p = 0.5  # the share of tasks that get it
    keeps_graph = True  # each column depends on itself alone, so the episode's ground truth stays true

    share: float = fraction(default=(0.1, 0.5))  # of the columns
    step: float = log_uniform(default=(0.05, 0.5))  # in support deviations

    def apply(self, table: Table, draws: Draws) -> Indices:
        columns = table.pick(self.share, draws)
        table.x[columns] = np.round(table.z(columns) / self.step) * self.step
        return columns


@register
class Sawtooth(Mechanism):
    """Each unit wraps around, like an angle or a time of day."""

    name = "sawtooth"

    period: float = log_uniform(default=(2, 8))

    def __call__(self, inputs: Floats, width: int, draws: Draws) -> Floats:
        return draws.weights(width, len(inputs)) @ inputs % self.period
