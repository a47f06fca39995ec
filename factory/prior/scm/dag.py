"""The structure of a hybrid graph: each node's parents, each edge's mechanism and each node's aggregation."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from factory.prior.causal_graph import CausalGraph
from factory.prior.counters import unit
from factory.prior.draws import Draws, Indices
from factory.prior.kernels import kernel
from factory.prior.scm.aggregation import AGGREGATIONS

_LABELS = np.array(["causes", "effect", *AGGREGATIONS], object)


class Dag(NamedTuple):
    """Nodes are numbered roots first, and parents before their children. Edges are in the order of their children."""

    roots: int
    starts: Indices  # the edges of node n are starts[n] to starts[n + 1]
    edges: Indices  # [2, edges]: each one's parent, and its child
    mechanisms: Indices  # of each edge, as a position in `mechanism_names`
    mechanism_names: list[str]
    aggregations: Indices  # of each node, as a position in AGGREGATIONS. Only nodes with several parents use theirs

    @property
    def nodes(self) -> int:
        return len(self.aggregations)

    @property
    def parents(self) -> Indices:
        """Of each edge."""
        return self.edges[0]

    def neighbours(self, node: int) -> set[int]:
        """A node, its parents and its children."""
        parents, children = self.edges
        return {node, *parents[self.starts[node] : self.starts[node + 1]].tolist(), *children[parents == node].tolist()}

    def ancestors(self, nodes: Indices) -> NDArray[np.bool_]:
        """Which nodes are one of these, or an ancestor of one."""
        found = np.zeros(self.nodes, np.bool_)
        found[nodes] = True
        _add_ancestors(self.starts, self.parents, found)
        return found

    def causal_graph(self, observed: Indices) -> CausalGraph:
        """`observed` is the node of each column, then the target's. Nodes that lead to none of them are left out."""
        kept = self.ancestors(observed)
        number, edges = kept.cumsum() - 1, kept[self.edges[1]]
        degrees = (self.starts[1:] - self.starts[:-1])[kept]
        labels = _LABELS[np.where(degrees > 1, 2 + self.aggregations[kept], degrees)].tolist()
        names = map(self.mechanism_names.__getitem__, self.mechanisms[edges].tolist())
        triples = list(zip(*number[self.edges.compress(edges, axis=1)].tolist(), names, strict=True))
        *columns, target = number[observed].tolist()
        return CausalGraph(labels, triples, columns, target)


def draw_dag(
    roots: int, effects: int, parents: int, mechanisms: dict[str, float], aggregations: dict[str, float], draws: Draws
) -> Dag:
    """Each effect takes from 1 to `parents` parents, uniformly from all the nodes before it."""
    starts, edges = np.zeros(roots + effects + 1, np.intp), np.empty((2, effects * parents), np.intp)
    _draw_edges(roots, parents, draws.reserve(), starts, edges)
    edges = edges[:, : starts[-1]].copy()
    kinds = draws.choose_many([aggregations.get(name, 0) for name in AGGREGATIONS], roots + effects)
    return Dag(roots, starts, edges, draws.choose_many(mechanisms.values(), edges.shape[1]), [*mechanisms], kinds)


@kernel
def _draw_edges(roots: int, most: int, counter: int, starts: Indices, edges: Indices) -> None:
    parents, children = edges[0], edges[1]
    for child in range(roots, len(starts) - 1):
        first, counter = starts[child], counter + most + 1
        count = min(1 + int(unit(counter + most) * most), child)
        for taken in range(count):  # Floyd's sampling without replacement
            last = child - count + taken
            parent = int(unit(counter + taken) * (last + 1))
            for edge in range(first, first + taken):
                if parents[edge] == parent:
                    parent = last
            parents[first + taken], children[first + taken] = parent, child
        starts[child + 1] = first + count


@kernel
def _add_ancestors(starts: Indices, parents: Indices, found: NDArray[np.bool_]) -> None:
    for node in range(len(found) - 1, -1, -1):
        if found[node]:
            for edge in range(starts[node], starts[node + 1]):
                found[parents[edge]] = True
