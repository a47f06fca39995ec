"""Passes rows through a graph, node by node, and collects its columns."""

import numpy as np

from factory.prior.causal_graph import CausalGraph
from factory.prior.draws import Floats
from factory.prior.graph.converters import Converters
from factory.prior.graph.dag import Dag, Mask
from factory.prior.graph.nodes import Nodes
from factory.prior.graph.scaling import standardise_units, weigh_units
from factory.prior.knobs import Span


class Propagation:
    """Fills `values`, which holds the features and then the target as [columns, rows].

    Args:
        dag: The graph. A node on which no column depends is never computed.
        levels: The most levels of each column, with 0 for a numeric one.
        nodes: Draws the nodes' functions.
        latent: The range of a node's units that no column reads.
        importance: The range of a node's scale, as its children see it.
    """

    def __init__(self, dag: Dag, levels: list[int], nodes: Nodes, latent: Span, importance: Span) -> None:
        self._levels, self._nodes, self._latent, self._importance = levels, nodes, latent, importance
        self.values = np.empty((len(levels), nodes.sampler.draws.rows), np.float32)
        self._column_nodes = [*dag.feature_nodes.tolist(), dag.target_node]
        self._columns_of: dict[int, list[int]] = {}
        for column, node in enumerate(self._column_nodes):
            self._columns_of.setdefault(node, []).append(column)
        self._edges = dag.edges & (dag.feeds_features | dag.feeds_target)[:, None]
        self._children_left = self._edges.sum(axis=0).tolist()
        self._units: dict[int, Floats] = {}
        self._truth = CausalGraph()
        self._place: dict[int, int] = {}  # of each computed node, in `_truth`

    def compute(self, wanted: Mask) -> None:
        """Compute some nodes, whose other ancestors have been computed."""
        for node in wanted.nonzero()[0].tolist():
            self._compute_node(node)

    def causal_graph(self) -> CausalGraph:
        *columns, target = (self._place[node] for node in self._column_nodes)
        return CausalGraph(self._truth.nodes, self._truth.edges, columns, target)

    def _compute_node(self, node: int) -> None:
        nodes, sampler = self._nodes, self._nodes.sampler
        converters: Converters = sampler.part(Converters)
        readers = {column: converters.draw(self._levels[column], sampler) for column in self._columns_of.get(node, ())}
        width = sampler.log_integer("latent", self._latent) + sum(reader.units for reader in readers.values())
        parents = self._edges[node].nonzero()[0].tolist()
        units, label, mechanisms = (
            nodes.child([*map(self._hand_over, parents)], width) if parents else nodes.root(width)
        )
        place = self._place[node] = self._truth.add_node(label)
        self._truth.edges += [
            (self._place[parent], place, name) for parent, name in zip(parents, mechanisms, strict=True)
        ]

        units = standardise_units(units, sampler.n_support)
        weigh_units(units, sampler.weights(1, width)[0], sampler.n_support)
        has_children, start = self._children_left[node] > 0, 0
        for column, reader in readers.items():
            self.values[column] = converters.convert(reader, units[start : start + reader.units], nodes, has_children)
            start += reader.units
        if has_children:
            units *= sampler.log_number("importance", self._importance)
            self._units[node] = units

    def _hand_over(self, parent: int) -> Floats:
        """A parent's units, which are forgotten once its last child has them."""
        self._children_left[parent] -= 1
        return self._units[parent] if self._children_left[parent] else self._units.pop(parent)
