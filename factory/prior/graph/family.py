"""Draws a graph, computes the nodes that its columns depend on, and reads the table off them."""

import numpy as np

from factory.prior.graph.converters import Converters
from factory.prior.graph.dag import Dag, draw_dag
from factory.prior.graph.functions import FUNCTIONS
from factory.prior.graph.labels import class_labels, split_classes
from factory.prior.graph.nodes import JOINS, Nodes
from factory.prior.graph.propagation import Propagation
from factory.prior.graph.roots import ROOTS
from factory.prior.graph.sampler import Sampler
from factory.prior.graph.scaling import finish_columns
from factory.prior.knobs import Span, integer, integer_span, mixture, span, switch, uniform
from factory.prior.registry import register
from factory.prior.scm.model import Family, Model
from factory.prior.table import CONTINUOUS, NOMINAL, Table


@register
class Graph(Family):
    name = "graph"
    position = 80

    nodes: Span = integer_span(1, 128, default=(2, 32))
    density: float = uniform(-10, 10, default=0)  # added to every edge's log odds
    connected: bool = switch(default=True)  # draw again until the target shares an ancestor with a feature
    latent: Span = integer_span(1, 128, default=(1, 31))  # a node's units that no column reads
    roots: dict[str, float] = mixture(*ROOTS, default=dict.fromkeys(ROOTS, 1))
    functions: dict[str, float] = mixture(*FUNCTIONS, default=dict.fromkeys(FUNCTIONS, 1))
    joins: dict[str, float] = mixture(*JOINS, default=dict.fromkeys(JOINS, 1) | {"concatenate": 4})
    importance: Span = span(0.001, 1000, default=(0.1, 10))  # a node's scale, as its children see it
    clip: float = uniform(1, 100, default=4)  # columns stop this many deviations from the mean
    shuffles: int = integer(0, 100, default=10)  # tries at a split with every class on both sides

    def sample(self, model: Model) -> Table:
        with np.errstate(all="ignore"):  # an overflow rejects the draw, once a node is standardised
            return self._sample(model, Sampler(model.draws, model.part))

    def _sample(self, model: Model, sampler: Sampler) -> Table:
        draws = model.draws
        levels = sampler.part(Converters).feature_levels(model.features, sampler)
        draws.rng.shuffle(levels)
        dag = self._draw_dag(model.features, sampler)
        nodes = Nodes(sampler, self.functions, self.joins, self.roots)
        propagation = Propagation(dag, [*levels, model.n_classes], nodes, self.latent, self.importance)
        values, n_classes, order = propagation.values, 0, None

        # The target comes first, so that a draw with unusable classes never computes its other nodes.
        propagation.compute(dag.feeds_target)
        if model.n_classes:
            fewest = model.omega.settings.shape.classes[0]
            values[-1], n_classes = class_labels(values[-1].astype(np.intp), model.n_classes, fewest, draws)
            order = split_classes(values[-1], n_classes, self.shuffles, draws)
        propagation.compute(dag.feeds_features & ~dag.feeds_target)

        categorical = np.array([*levels, 0], np.bool_)
        finish_columns(values[:-1] if n_classes else values, categorical, draws.n_support, self.clip)
        if order is not None:
            values[:, : len(order)] = values.take(order, axis=1)
        model.omega.scm["clipped_at"] = self.clip  # so that the loader's adapters do not clip again
        model.omega.scm["drawn"] = {"nodes": len(dag.edges), "functions": dict(nodes.drawn)}
        types, truth = np.where(levels, NOMINAL, CONTINUOUS), propagation.causal_graph()
        return Table(values[:-1], values[-1], draws.n_support, types, n_classes=n_classes, graph=truth)

    def _draw_dag(self, features: int, sampler: Sampler) -> Dag:
        while True:  # it ends, since the target's node holds a feature with a chance of at least 1 / nodes
            dag = draw_dag(sampler.log_integer("nodes", self.nodes), features, self.density, sampler)
            if dag.connected or not self.connected:
                return dag
