"""Several shifted environments, pooled into both support and query. No column says which one a row is from."""

import numpy as np

from factory.prior.draws import Draws, Indices
from factory.prior.knobs import fraction, integer, uniform
from factory.prior.registry import register
from factory.prior.table import Module, Table


@register
class Environments(Module):
    name = "environments"
    group = "shift"
    position = 8
    p = 0.3

    count: int = integer(2, 16, default=(2, 4))
    share: float = fraction(default=(0.2, 1))
    offset: float = uniform(default=(0.3, 1.5))  # the deviation of a column's means, in deviations of the column
    scale: float = uniform(0, 2, default=(0, 0.4))  # of its log scales
    effect: float = uniform(default=(0, 0.6))  # of the score's means. A family's own target stays as it is

    def apply(self, table: Table, draws: Draws) -> Indices:
        columns = table.pick(self.share, draws)
        member = (draws.uniform(1)[0] * self.count).astype(np.intp)
        scales, offsets = draws.weights(2, len(columns), self.count).take(member, axis=2)
        table.x[columns] = table.z(columns) * np.exp(self.scale * scales) + self.offset * offsets
        if not table.has_target:
            table.y = table.score() + self.effect * draws.weights(self.count)[member]
        table.graph.add_effect(table.graph.add_node(self.name), self.name, columns.tolist(), not table.has_target)
        return columns
