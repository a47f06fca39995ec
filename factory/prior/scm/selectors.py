"""Orders a hybrid graph's units so that any first few are diverse."""

import random
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from factory.prior.draws import Draws, Floats, Indices

NEIGHBOUR = 3


class Graph(NamedTuple):
    sample: Floats  # [units, some support rows]
    node_of: Indices  # each unit's node
    edges: Indices  # [edges, 2]: parent and child


def _kmeans(graph: Graph, count: int, draws: Draws) -> Indices:
    """Three rounds of Lloyd's algorithm from random units. SciPy's would spend most of its time on checks."""
    sample = graph.sample
    centres = sample.take(draws.permutation(len(sample))[:count], axis=0)
    for rounds_left in (2, 1, 0):
        clusters = (sample @ centres.T - 0.5 * np.vecdot(centres, centres)).argmax(axis=1)
        if rounds_left:
            members = (clusters == np.arange(len(centres))[:, None]).astype(np.float32)
            sizes = members.sum(axis=1, keepdims=True)
            np.divide(members @ sample, sizes, out=centres, where=sizes > 0)  # an empty cluster keeps its centre
    return _in_turn(clusters, draws)


def _farthest(graph: Graph, count: int, draws: Draws) -> Indices:
    """Greedy farthest points; past `count` of them, the units farthest from those."""
    sample = graph.sample
    half_norms = 0.5 * np.vecdot(sample, sample)
    gap = np.full(len(sample), np.inf, np.float32)  # half the squared distance to the nearest chosen unit
    chosen = [int(draws.share() * len(sample))]
    for _ in range(count):
        last = chosen[-1]
        np.minimum(gap, half_norms - sample @ sample[last] + half_norms[last], out=gap)
        gap[last] = -np.inf
        chosen.append(int(gap.argmax()))
    return np.concatenate((chosen[:-1], np.argsort(-gap, kind="stable")[: len(sample) - len(chosen) + 1]))


def _entropy(graph: Graph, count: int, draws: Draws) -> Indices:
    """Highest first, by the Kozachenko-Leonenko estimate: the mean log distance to the k-th nearest neighbour."""
    ordered = np.sort(graph.sample)
    rows = ordered.shape[1]
    padded = np.full((len(ordered), rows + 2 * NEIGHBOUR), np.inf, np.float32)
    padded[:, :NEIGHBOUR], padded[:, NEIGHBOUR:-NEIGHBOUR] = -np.inf, ordered
    # On a line, a point and its k nearest neighbours are one of the k + 1 windows that hold it.
    reaches = [
        np.maximum(ordered - padded[:, start : start + rows], padded[:, start + NEIGHBOUR :][:, :rows] - ordered)
        for start in range(NEIGHBOUR + 1)
    ]
    return np.argsort(-np.log(np.minimum.reduce(reaches) + 1e-2).sum(axis=1), kind="stable")


def _leiden(graph: Graph, count: int, draws: Draws) -> Indices:
    import igraph

    dag = igraph.Graph(int(graph.node_of[-1]) + 1, graph.edges.tolist())
    igraph.set_random_number_generator(random.Random(draws.reserve()))  # igraph's generator is global
    try:
        communities = dag.community_leiden("modularity").membership
    finally:
        igraph.set_random_number_generator(random)
    return _in_turn(np.array(communities)[graph.node_of], draws)


def _in_turn(groups: Indices, draws: Draws) -> Indices:
    """One random unit from each group, then a second from each, and so on."""
    order = draws.permutation(len(groups))
    taken, turns = [0] * len(groups), []
    for group in groups[order].tolist():
        turns.append(taken[group])
        taken[group] += 1
    return order[(turns + draws.shares(len(groups))).argsort(kind="stable")]


# Each takes the number of groups to find, and returns all units, best first.
SELECTORS: dict[str, Callable[[Graph, int, Draws], Indices]] = {
    "kmeans": _kmeans,
    "farthest": _farthest,
    "entropy": _entropy,
    "leiden": _leiden,
}
