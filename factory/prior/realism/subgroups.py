"""A categorical group column that moves the target."""

import numpy as np

from factory.prior.columns import bucket, share_edges
from factory.prior.draws import Draws, Indices
from factory.prior.knobs import choice, integer, uniform
from factory.prior.table import CONTINUOUS, NOMINAL, Module, Table

PROJECTED_COLUMNS = 3


class Subgroups(Module):
    groups: int = integer(2, 100)
    imbalance: float = uniform(0, 0.9)  # each group is this much rarer than the one before
    effect: str = choice("intercept", "projection", "interaction")
    strength: float = uniform()  # in deviations of the score

    def apply(self, table: Table, draws: Draws) -> Indices:
        columns = table.claim(1)
        if not len(columns):
            return columns
        weights = (1 - self.imbalance) ** np.arange(self.groups, dtype=np.float64)
        codes = bucket(draws.uniform(1), share_edges(weights[None], np.array([self.groups])))
        table.x[columns], table.types[columns] = codes, NOMINAL
        group = codes[0].astype(np.intp)
        effect = draws.weights(self.groups).take(group)
        if self.effect == "interaction":
            effect *= table.z(draws.below(table.kept, 1))[0]
        elif self.effect == "projection":  # the one-hot code is projected onto some features as well as the target
            moved = draws.rng.permutation((table.types == CONTINUOUS).nonzero()[0])[:PROJECTED_COLUMNS]
            offsets = draws.weights(len(moved), self.groups).take(group, axis=1)
            table.x[moved] += self.strength * table.deviation(moved) * offsets
            columns = np.concatenate((columns, moved))
        table.y = table.score() + self.strength * effect
        return columns
