"""The hybrid SCM: a random DAG of vector nodes whose edges come from every family."""

import numpy as np

from factory.prior.causal_graph import CausalGraph
from factory.prior.columns import standardise
from factory.prior.draws import Draws, Floats, Indices
from factory.prior.knobs import choice, fraction, integer, mixture, uniform
from factory.prior.registry import register
from factory.prior.scm.aggregation import AGGREGATIONS
from factory.prior.scm.causes import draw_causes, observe
from factory.prior.scm.model import Family, Mechanism, Model
from factory.prior.scm.selectors import SAMPLE_ROWS, SELECTORS, Graph
from factory.prior.table import Table


@register
class Hybrid(Family):
    name = "hybrid"
    position = 60

    roots: int = integer(1, 16, default=(1, 2))
    effects: int = integer(1, 64, default=(3, 6))  # nodes that have parents
    parents: int = integer(1, 4, default=(2, 3))  # the most that a node has
    surplus: float = uniform(1, 6, default=(1.1, 1.8))  # units for each one observed
    edges: dict[str, float] = mixture(among=Mechanism, default={"mlp": 45, "tree": 15, "conv": 15, "gp": 15, "var": 10})
    aggregations: dict[str, float] = mixture(
        *AGGREGATIONS, default={"mean": 25, "softmax": 25, "mlp": 20, "product": 15, "max": 15}
    )
    selector: str = choice(*SELECTORS)
    # Of the features, taken from the target's own node, parents and children.
    relatives: float = fraction(default=(0.5, 1.0))

    def sample(self, model: Model) -> Table:
        draws, count = model.draws, self.roots + self.effects
        width = max(2, int(np.ceil(self.surplus * (model.features + 1) / count)))
        causes = draw_causes(model.cause_kind, self.roots * width, draws)
        nodes = list(causes.units.reshape(self.roots, width, draws.rows))
        truth = CausalGraph(["causes"] * self.roots)
        for child in range(self.roots, count):
            parents = draws.rng.permutation(child)[: 1 + int(draws.rng.random() * self.parents)].tolist()
            nodes.append(model.add_noise(self._combine({parent: nodes[parent] for parent in parents}, model, truth)))
        sample = np.concatenate([node[:, : min(SAMPLE_ROWS, draws.n_support)] for node in nodes])
        graph = Graph(sample, np.arange(count).repeat(width), [edge[:2] for edge in truth.edges])
        features, target = self._select(graph, model.features, draws)
        truth.columns, truth.target = graph.node_of[features].tolist(), int(graph.node_of[target])
        return observe(causes, nodes[self.roots :], features, target, draws.n_support, truth)

    def _combine(self, parents: dict[int, Floats], model: Model, truth: CausalGraph) -> Floats:
        """A new node's units, from those of its parents. The node and its edges are added to `truth`."""
        draws, outputs = model.draws, []
        for parent, units in parents.items():
            mechanism = draws.choose(self.edges)
            outputs.append(model.mechanism(mechanism)(units, len(units), draws))
            truth.edges.append((parent, len(truth.nodes), mechanism))
        truth.nodes.append(draws.choose(self.aggregations) if len(outputs) > 1 else "effect")
        if len(outputs) == 1:
            return outputs[0]
        edges = standardise(np.concatenate(outputs), draws.n_support).reshape(len(outputs), -1, draws.rows)
        return AGGREGATIONS[truth.nodes[-1]](edges, draws)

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
