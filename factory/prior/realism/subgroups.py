"""A categorical group column that moves the target."""

import numpy as np

from factory.prior.columns import bucket, share_edges
from factory.prior.draws import Draws, Indices
from factory.prior.knobs import choice, integer, uniform
from factory.prior.registry import register
from factory.prior.table import NOMINAL, Module, Table


@register
class Subgroups(Module):
    name = "subgroups"
    position = 150
    p = 0.25

    groups: int = integer(2, 100, default=(2, 4))
    imbalance: float = uniform(0, 0.9, default=(0, 0.45))  # each group is this much rarer than the one before
    effect: str = choice(
        "intercept", "projection", "interaction", default={"intercept": 4, "projection": 3, "interaction": 3}
    )
    strength: float = uniform(default=(0.2, 0.8))  # in deviations of the score
    projected: int = integer(1, 5000, default=3)  # the features that a projection moves

    def apply(self, table: Table, draws: Draws) -> Indices:
        columns = table.new_columns(1)
        if not len(columns):
            return columns
        weights = (1 - self.imbalance) ** np.arange(self.groups, dtype=np.float32)
        codes = bucket(draws.uniform(1), share_edges(weights[None], np.array([self.groups])))
        table.x[columns], table.types[columns] = codes, NOMINAL
        node = table.graph.columns[columns[0]] = table.graph.add_node(self.name)
        group = codes[0].astype(np.intp)
        effect = draws.weights(self.groups).take(group)
        if self.effect == "interaction":
            partners = draws.below(table.kept, 1)
            effect *= table.z(partners)[0]
            node = table.graph.add_node("product", [node, table.graph.columns[partners[0]]], self.name)
        elif self.effect == "projection":  # the one-hot code is projected onto some features as well as the target
            moved = draws.shuffled(table.continuous())[: self.projected]
            offsets = draws.weights(len(moved), self.groups).take(group, axis=1)
            table.x[moved] += self.strength * table.deviation(moved) * offsets
            columns = np.concatenate((columns, moved))
        table.graph.add_effect(node, self.name, columns[1:].tolist(), target=True)
        table.y = table.score() + self.strength * effect
        return columns
