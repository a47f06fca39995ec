"""Columns that say nothing about the target."""

import numpy as np

from factory.draws import Draws, Indices
from factory.knobs import uniform
from factory.table import CONTINUOUS, Module, Table


class Distractors(Module):
    share: float = uniform(0, 0.9)

    def apply(self, table: Table, draws: Draws) -> Indices:
        columns = np.arange(table.width - int(self.share * table.width), table.width)
        table.x[columns], table.types[columns] = draws.normal(len(columns)), CONTINUOUS
        return columns
