"""The shape of a graph: its edges, and the nodes that hold its columns."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from factory.prior.draws import Floats
from factory.prior.graph.sampler import Sampler
from factory.prior.kernels import kernel

Mask = NDArray[np.bool_]


class Dag(NamedTuple):
    """Nodes are numbered so that parents come before their children."""

    edges: Mask  # [child, parent]
    feature_nodes: NDArray[np.intp]
    target_node: int
    feeds_features: Mask  # the nodes of the features, and their ancestors
    feeds_target: Mask

    @property
    def connected(self) -> bool:
        """Whether the target shares an ancestor with a feature. If not, no feature says anything about it."""
        return bool((self.feeds_features & self.feeds_target).any())


def draw_dag(nodes: int, features: int, density: float, sampler: Sampler) -> Dag:
    edges = _cauchy_edges(sampler.rng.standard_cauchy(2 * nodes + 1), density, sampler.uniform(nodes, nodes))
    hosts = sampler.distinct(sampler.integer("feature_nodes", (1, nodes)), nodes)
    feature_nodes, target = hosts[sampler.draws.below(len(hosts), features)], sampler.draws.below(nodes, 1)
    feeds_target = _ancestry(edges, target)
    # A table's last columns are those that a module may replace, so the target's own ancestry goes first.
    feature_nodes = feature_nodes[np.argsort(~feeds_target[feature_nodes], kind="stable")]
    return Dag(edges, feature_nodes, int(target[0]), _ancestry(edges, feature_nodes), feeds_target)


@kernel
def _cauchy_edges(cauchy: NDArray[np.float64], density: float, uniform: Floats) -> Mask:
    """An edge's log odds add a term for the graph, one for its child and one for its parent. Heavy tails make hubs."""
    nodes = len(uniform)
    edges = np.zeros((nodes, nodes), np.bool_)
    for child in range(nodes):
        for parent in range(child):
            log_odds = density + cauchy[-1] + cauchy[child] + cauchy[nodes + parent]
            edges[child, parent] = uniform[child, parent] < 1 / (1 + np.exp(-log_odds))
    return edges


@kernel
def _ancestry(edges: Mask, nodes: NDArray[np.intp]) -> Mask:
    reached = np.zeros(len(edges), np.bool_)
    for node in nodes:
        reached[node] = True
    for child in range(len(edges) - 1, 0, -1):
        for parent in range(child):
            reached[parent] |= reached[child] & edges[child, parent]
    return reached
