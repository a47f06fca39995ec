"""Computes a node's units from its parents, or from noise if it has none."""

from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from factory.prior.draws import Floats
from factory.prior.graph.functions import FUNCTIONS
from factory.prior.graph.roots import ROOTS, Noise
from factory.prior.graph.sampler import Sampler


def _log_sum_exp(first: Floats, second: Floats) -> Floats:
    """As np.logaddexp, which has no SIMD loop."""
    return np.maximum(first, second) + np.log(1 + np.exp(-np.abs(first - second)))


# Each joins two parents' contributions. All are associative, so only two are ever held.
AGGREGATIONS: dict[str, Callable[[Floats, Floats], Floats]] = {
    "sum": np.add,
    "product": np.multiply,
    "max": np.maximum,
    "log_sum_exp": _log_sum_exp,
}
# "concatenate" passes all parents to one function, where an aggregation gives each its own.
JOINS = ("concatenate", *AGGREGATIONS)


class Node(NamedTuple):
    units: Floats  # [width, rows]
    label: str  # its kind of root, its join, or "effect" if it has one parent
    mechanisms: list[str]  # the name of the function on the edge from each parent


class Nodes:
    """Draws the functions of one graph, and counts them by kind.

    Args:
        sampler: The graph's draws.
        functions: The weights of `FUNCTIONS`.
        joins: The weights of `JOINS`.
        roots: The weights of `ROOTS`.
    """

    def __init__(
        self, sampler: Sampler, functions: dict[str, float], joins: dict[str, float], roots: dict[str, float]
    ) -> None:
        self.sampler, self._functions, self._joins, self._roots = sampler, functions, joins, roots
        self.drawn: Counter[str] = Counter()

    def root(self, width: int) -> Node:
        draws = self.sampler.draws
        return self._points(width, Noise(draws.uniform, draws.normal))

    def embeddings(self, width: int, count: int) -> Floats:
        """[width, count] points that belong to the task, and are drawn as a root's rows are."""
        sampler = self.sampler
        noise = Noise(lambda units: sampler.uniform(units, count), lambda units: sampler.normal(units, count))
        return self._points(width, noise).units

    def child(self, parents: list[Floats], width: int) -> Node:
        join = self.sampler.choose("join", self._joins) if len(parents) > 1 else "effect"
        if join == "concatenate":
            units, mechanism = self._function(np.concatenate(parents), width)
            return Node(units, join, [mechanism] * len(parents))
        units, mechanism = self._function(parents[0], width)
        mechanisms = [mechanism]
        for parent in parents[1:]:
            contribution, mechanism = self._function(parent, width)
            units = AGGREGATIONS[join](units, contribution)
            mechanisms.append(mechanism)
        return Node(units, join, mechanisms)

    def _points(self, width: int, noise: Noise) -> Node:
        kind = self.sampler.choose("root", self._roots)
        return Node(self._function(ROOTS[kind](width, noise, self.sampler), width)[0], kind, [])

    def _function(self, x: Floats, width: int) -> tuple[Floats, str]:
        kind = self.sampler.choose("function", self._functions)
        self.drawn[kind] += 1
        function = self.sampler.part(FUNCTIONS[kind])
        return function.apply(x, width, self.sampler), function.name
