"""The hybrid SCM: a random DAG whose edges come from every family."""

import math

import numpy as np

from factory.prior.columns import standardise
from factory.prior.draws import Floats, Indices
from factory.prior.knobs import choice, fraction, integer, mixture, uniform
from factory.prior.registry import register
from factory.prior.scm.aggregation import AGGREGATIONS, aggregate_units
from factory.prior.scm.causes import Causes, draw_causes, observe
from factory.prior.scm.dag import Dag, draw_dag
from factory.prior.scm.model import Family, Mechanism, Model
from factory.prior.scm.scalar_graph import COMPILED_MECHANISMS, ScalarGraph
from factory.prior.scm.selectors import SELECTORS, Graph
from factory.prior.table import Table


@register
class Hybrid(Family):
    name = "hybrid"
    position = 60

    roots: int = integer(1, 16, default=(5, 15))
    # Nodes that have parents, each a vector. With 0, every node is one unit, and `surplus` decides their number.
    effects: int = integer(0, 64, default=0)
    parents: int = integer(1, 4, default=(1, 4))  # the most that a node has
    surplus: float = uniform(1, 6, default=(2, 6))  # units for each one observed
    edges: dict[str, float] = mixture(among=Mechanism, default={"mlp": 45, "tree": 15, "conv": 15, "gp": 15, "var": 10})
    aggregations: dict[str, float] = mixture(
        *AGGREGATIONS, default={"mean": 25, "softmax": 25, "mlp": 20, "product": 15, "max": 15}
    )
    hidden: int = integer(1, 256, default=32)  # the neurons of an MLP that aggregates
    knots: int = integer(16, 4096, default=128)  # the inputs at which an edge between scalars is exact
    selector: str = choice(*SELECTORS)
    selector_rows: int = integer(4, 4096, default=64)  # the most support rows that it reads
    selector_groups: int = integer(1, 1024, default=64)  # the most clusters, or farthest points, that it finds
    # Of the features, the most that are first taken from the target's own node, parents and children.
    relatives: float = fraction(default=(0.1, 0.5))
    ancestors: float = fraction(default=(0.4, 0.8))  # likewise, from all of its ancestors

    def sample(self, model: Model) -> Table:
        draws, units = model.draws, self.surplus * (model.features + 1)
        if self.effects:
            effects, width = self.effects, max(2, math.ceil(units / (self.roots + self.effects)))
        else:
            effects, width = max(math.ceil(units) - self.roots, model.features + 1), 1
        dag = draw_dag(self.roots, effects, self.parents, self.edges, self.aggregations, draws)
        causes = draw_causes(model, self.roots * width)
        compiled = width == 1 and self.edges.keys() <= COMPILED_MECHANISMS
        return (self._sample_compiled if compiled else self._sample_edge_by_edge)(dag, causes, model)

    def _sample_compiled(self, dag: Dag, causes: Causes, model: Model) -> Table:
        """The selector reads a trial run on a few rows. Only the nodes that lead to its choice then get all rows."""
        draws, graph = model.draws, ScalarGraph(dag, self.knots, self.hidden, model)
        rows = min(self.selector_rows, draws.n_support)
        if self.selector == "leiden":  # it reads the edges alone
            trial = np.empty((dag.nodes, 0), np.float32)
        else:
            roots, effects = causes.units[:, :rows].copy(), np.arange(dag.roots, dag.nodes)
            trial = np.concatenate((roots, graph.evaluate(roots, effects, draws.weights(len(effects), rows), rows)))
        observed = self._select(dag, trial, model)
        needed = dag.ancestors(observed)
        needed[: dag.roots] = True
        effects = needed.nonzero()[0][dag.roots :]
        values = graph.evaluate(causes.units, effects, draws.normal(len(effects)), draws.n_support)
        units = (needed.cumsum() - 1)[observed]
        return observe(causes, [values], units[:-1], units[-1], draws.n_support, dag.causal_graph(observed))

    def _sample_edge_by_edge(self, dag: Dag, causes: Causes, model: Model) -> Table:
        """This takes nodes of any width, and any mechanism."""
        draws, width = model.draws, len(causes.units) // dag.roots
        nodes = list(causes.units.reshape(dag.roots, width, draws.rows))
        for child in range(dag.roots, dag.nodes):
            outputs = [
                model.mechanism(dag.mechanism_names[dag.mechanisms[edge]])(nodes[dag.parents[edge]], width, draws)
                for edge in range(dag.starts[child], dag.starts[child + 1])
            ]
            if len(outputs) > 1:
                edges = standardise(np.concatenate(outputs), draws.n_support).reshape(len(outputs), width, draws.rows)
                outputs = [aggregate_units(AGGREGATIONS[dag.aggregations[child]], edges, self.hidden, draws)]
            nodes.append(model.add_noise(outputs[0]))
        rows = min(self.selector_rows, draws.n_support)
        observed = self._select(dag, np.concatenate([node[:, :rows] for node in nodes]), model)
        truth = dag.causal_graph(observed // width)
        return observe(causes, nodes[dag.roots :], observed[:-1], observed[-1], draws.n_support, truth)

    def _select(self, dag: Dag, sample: Floats, model: Model) -> Indices:
        """The units of the features, then that of the target, which is the selector's first effect.

        Its relatives come first among the features, then its ancestors, then any unit: each in the selector's order.
        """
        count, width = model.features, len(sample) // dag.nodes
        graph = Graph(sample, np.arange(dag.nodes).repeat(width), dag.edges.T)
        order = SELECTORS[self.selector](graph, min(count + 1, self.selector_groups), model.draws).tolist()
        target = next(unit for unit in order if unit // width >= dag.roots)
        order.remove(target)
        near, above = dag.neighbours(target // width), dag.ancestors(np.array([target // width])).tolist()
        relatives = [unit for unit in order if unit // width in near][: max(1, round(self.relatives * count))]
        ancestors = [unit for unit in order if above[unit // width]][: round(self.ancestors * count)]
        return np.array([*[*dict.fromkeys(relatives + ancestors + order)][:count], target])
