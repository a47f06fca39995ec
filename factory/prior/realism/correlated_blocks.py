"""Blocks of columns that each lean towards one hidden factor, which has no bearing on the target."""

import numpy as np

from factory.prior.columns import standardise
from factory.prior.draws import Draws, Floats, Indices
from factory.prior.knobs import fraction, integer, uniform
from factory.prior.registry import register
from factory.prior.table import CONTINUOUS, NOMINAL, Module, Table


@register
class CorrelatedBlocks(Module):
    name = "correlated_blocks"
    position = 5
    p = 0.2

    share: float = fraction(default=(0.1, 1))  # of the columns, of any type
    blocks: int = integer(1, 64, default=(1, 4))  # fewer, if some would have only one column
    strength: float = uniform(0, 0.95, default=(0.2, 0.7))  # ρ

    def apply(self, table: Table, draws: Draws) -> Indices:
        count = max(2, table.count(self.share)) if self.share and table.width > 1 else 0
        columns, blocks = draws.rng.permutation(table.width)[:count], min(self.blocks, count // 2)
        for number, factor in enumerate(draws.normal(blocks)):
            block = columns[number::blocks]
            is_continuous = table.types[block] == CONTINUOUS
            table.x[block[is_continuous]] = self._blend(table.z(block[is_continuous]), factor)
            for column in block[~is_continuous]:
                table.x[column] = self._blend_ranks(table, column, factor, draws)
            table.graph.add_effect(table.graph.add_node("factor"), self.name, block.tolist())
        return columns

    def _blend(self, z: Floats, factor: Floats) -> Floats:
        return (1 - self.strength) * z + self.strength * factor

    def _blend_ranks(self, table: Table, column: int, factor: Floats, draws: Draws) -> Floats:
        """The support's own values, dealt out again in the order of the blend. Each level keeps its count."""
        n, values = table.n_support, table.x[column]
        levels = np.unique(values[:n])
        order = draws.rng.permutation(len(levels)) if table.types[column] == NOMINAL else np.arange(len(levels))
        ranks = order[levels[:-1].searchsorted(values)].astype(np.float32)
        blend = self._blend(standardise(ranks[None], n)[0], factor)
        return values[ranks[:n].argsort()][np.sort(blend[:n])[:-1].searchsorted(blend)]
