"""A score that is a function of the columns as they are observed: main effects, and a few interactions."""

import numpy as np

from factory.columns import standardise
from factory.draws import Draws
from factory.knobs import fraction, integer, log_uniform, uniform
from factory.table import NOMINAL, Module, Table

MAX_INPUTS = 32


class DirectTarget(Module):
    decay: float = uniform(0, 4)  # the k-th most important column weighs k^-decay
    bend: float = fraction()  # each main effect's chance of being a step or a bump, not a monotone curve
    rules: int = integer(0, 16)  # conjunctions of two thresholds
    rule_weight: float = uniform(0, 10)  # of all rules, against the main effects
    noise: float = log_uniform(0.01, 10)  # relative to the signal

    def apply(self, table: Table, draws: Draws) -> None:
        columns = draws.rng.permutation(table.width)[:MAX_INPUTS]
        count, z = len(columns), table.z(columns)
        cut = z[np.arange(count), draws.below(table.n_support, count)][:, None]
        shape = draws.between(0, 1, count)
        effects = np.where(shape < self.bend / 2, z > cut, np.arcsinh(z))
        effects = np.where(shape > 1 - self.bend / 2, np.exp(-np.minimum(np.square(z - cut), 30)), effects)
        for position in (table.types[columns] == NOMINAL).nonzero()[0]:
            effects[position] = draws.weights(256).take(table.x[columns[position]].astype(np.intp))
        weights = np.arange(1, count + 1, dtype=np.float32) ** -self.decay * draws.signs(count)[:, 0]
        score = standardise((weights @ standardise(effects, table.n_support))[None], table.n_support)
        if self.rules:
            tested = (draws.rng.random(2 * self.rules) ** 2 * count).astype(np.intp)
            limits = z[tested, draws.below(table.n_support, len(tested))][:, None]
            holds = ((z[tested] > limits) ^ (draws.signs(len(tested)) < 0)).reshape(2, self.rules, -1).all(axis=0)
            score += self.rule_weight * standardise(draws.weights(1, self.rules) @ holds, table.n_support)
        table.y = (standardise(score, table.n_support) + self.noise * draws.normal(1))[0]
