"""A periodic term in the score (eq. 12). Some columns follow the season too, so that a learner can see it."""

import numpy as np

from factory.prior.draws import Draws, Indices
from factory.prior.knobs import fraction, uniform
from factory.prior.registry import register
from factory.prior.table import Module, Table


@register
class Seasonality(Module):
    name = "seasonality"
    group = "shift"
    position = 180
    p = 0.1

    share: float = fraction(default=(0.05, 0.25))
    amplitude: float = uniform(default=(0.15, 0.7))  # in support deviations
    cycles: float = uniform(0.1, 100, default=(1, 8))  # over the whole table
    phase: float = fraction(default=(0, 1))  # in turns

    def apply(self, table: Table, draws: Draws) -> Indices:
        columns = table.pick(self.share, draws)
        if not len(columns):
            return columns
        turns = np.arange(table.rows, dtype=np.float32) * (self.cycles / table.rows) + self.phase
        table.y = table.score() + self.amplitude * np.sin(2 * np.pi * turns)
        waves = np.sin(2 * np.pi * (turns + draws.between(0, 1, len(columns))))
        table.x[columns] += self.amplitude * table.deviation(columns) * waves
        table.graph.add_effect(table.graph.add_node("season"), self.name, columns.tolist(), target=True)
        return columns
