"""Measurements of limited precision: a column becomes its standard scores on a grid, so that many cells tie."""

import math

import numpy as np

from factory.prior.draws import Draws, Indices
from factory.prior.knobs import Span, fraction, span
from factory.prior.registry import register
from factory.prior.table import Module, Table


@register
class Rounding(Module):
    name = "rounding"
    stage = "target"
    position = 910  # after every shift, which would spread the values out again
    p = 0.9

    share: float = fraction(default=(0.4, 1))
    step: Span = span(0.0001, 0.5, default=(0.004, 0.3))  # in support deviations, log-uniform for each column

    def apply(self, table: Table, draws: Draws) -> Indices:
        columns = table.pick(self.share, draws)
        finest, coarsest = self.step
        steps = np.exp(draws.between(math.log(finest), math.log(coarsest), len(columns)))
        table.x[columns] = np.rint(table.z(columns) / steps) * steps
        return columns
