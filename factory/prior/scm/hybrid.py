"""The hybrid SCM: a random DAG of vector nodes whose edges come from every family."""

import numpy as np

from factory.prior.columns import standardise
from factory.prior.draws import Draws, Floats, Indices
from factory.prior.knobs import Knobs, choice, fraction, integer, mixture, uniform
from factory.prior.scm.aggregation import AGGREGATIONS
from factory.prior.scm.causes import draw_causes, observe
from factory.prior.scm.mechanisms import MECHANISMS
from factory.prior.scm.model import Model
from factory.prior.scm.selectors import SAMPLE_ROWS, SELECTORS, Graph
from factory.prior.table import Table


class Hybrid(Knobs):
    roots: int = integer(1, 16)
    effects: int = integer(1, 64)  # nodes that have parents
    parents: int = integer(1, 4)  # the most that a node has
    surplus: float = uniform(1, 6)  # units for each one observed
    edges: dict[str, float] = mixture(*MECHANISMS)
    aggregations: dict[str, float] = mixture(*AGGREGATIONS)
    selector: str = choice(*SELECTORS)
    relatives: float = fraction()  # of the features, taken from the target's own node, parents and children

    def sample(self, model: Model) -> Table:
        draws, count = model.draws, self.roots + self.effects
        width = max(2, int(np.ceil(self.surplus * (model.features + 1) / count)))
        causes = draw_causes(model.cause_kind, self.roots * width, draws)
        nodes = list(causes.units.reshape(self.roots, width, draws.rows))
        edges = []
        for child in range(self.roots, count):
            parents = draws.rng.permutation(child)[: 1 + int(draws.rng.random() * self.parents)].tolist()
            edges += [(parent, child) for parent in parents]
            nodes.append(model.settle(self._combine([nodes[parent] for parent in parents], model)))
        sample = np.concatenate([node[:, : min(SAMPLE_ROWS, draws.n_support)] for node in nodes])
        graph = Graph(sample, np.arange(count).repeat(width), edges)
        features, target = self._select(graph, model.features, draws)
        return observe(causes, nodes[self.roots :], features, target, draws.n_support)

    def _combine(self, parents: list[Floats], model: Model) -> Floats:
        draws = model.draws
        outputs = [model.omega.part(MECHANISMS[draws.choose(self.edges)])(node, len(node), draws) for node in parents]
        if len(outputs) == 1:
            return outputs[0]
        edges = standardise(np.concatenate(outputs), draws.n_support).reshape(len(outputs), -1, draws.rows)
        return AGGREGATIONS[draws.choose(self.aggregations)](edges, draws)

    def _select(self, graph: Graph, features: int, draws: Draws) -> tuple[Indices, int]:
        """The target is the selector's first effect. Its relatives come first among the features."""
        order = SELECTORS[self.selector](graph, features + 1, draws)
        target = int(order[(graph.node_of[order] >= self.roots).argmax()])
        order = order[order != target]
        home = graph.node_of[target]
        near = np.zeros(self.roots + self.effects, np.bool_)
        near[[node for edge in graph.edges if home in edge for node in edge]] = True
        related = near[graph.node_of[order]]
        first = related & (related.cumsum() <= max(1, round(self.relatives * features)))
        return np.concatenate((order[first], order[~first]))[:features], target
