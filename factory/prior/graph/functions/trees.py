"""The mean of oblivious trees, which ask one question per level and have random leaves."""

import numpy as np

from factory.prior.columns import mean_and_deviation
from factory.prior.draws import Floats, Indices
from factory.prior.graph.chunks import in_chunks
from factory.prior.graph.functions.base import NodeFunction
from factory.prior.graph.sampler import Sampler, position
from factory.prior.kernels import kernel, whole_registers
from factory.prior.knobs import Span, integer_span
from factory.prior.registry import register


@register
class Trees(NodeFunction):
    name = "graph_trees"

    trees: Span = integer_span(1, 512, default=(1, 128))
    depth: Span = integer_span(1, 10, default=(1, 7))

    def apply(self, x: Floats, width: int, sampler: Sampler) -> Floats:
        trees, depth = round(sampler.log_number("trees", self.trees)), sampler.integer("depth", self.depth)
        units, thresholds = _splits(x, sampler.fitting_rows(x), sampler.uniform(trees, depth, 2))
        leaves = sampler.normal(trees, 2**depth, whole_registers(width))
        return in_chunks(lambda chunk: _mean_leaf(chunk, units, thresholds, leaves)[:width], x)


@kernel
def _splits(x: Floats, n_support: int, uniform: Floats) -> tuple[Indices, Floats]:
    """Each level splits a unit, picked in proportion to its deviation, at the value of a support row."""
    totals, total = np.empty(len(x)), 0.0
    for unit in range(len(x)):
        total += max(mean_and_deviation(x[unit, :n_support])[1], 1e-8)
        totals[unit] = total
    trees, depth, _ = uniform.shape
    units, thresholds = np.empty((trees, depth), np.intp), np.empty((trees, depth), np.float32)
    for tree in range(trees):
        for level in range(depth):
            unit = 0
            for earlier in range(len(x) - 1):
                unit += totals[earlier] <= uniform[tree, level, 0] * total
            units[tree, level], thresholds[tree, level] = unit, x[unit, position(uniform[tree, level, 1], n_support)]
    return units, thresholds


@kernel
def _mean_leaf(x: Floats, units: Indices, thresholds: Floats, leaves: Floats) -> Floats:
    rows, (trees, _, width) = x.shape[1], leaves.shape
    sums, reached = np.zeros((rows, width), np.float32), np.zeros((trees, rows), np.uint32)
    for tree in range(trees):
        for level in range(units.shape[1]):
            values, threshold = x[units[tree, level]], thresholds[tree, level]
            for row in range(rows):
                reached[tree, row] = 2 * reached[tree, row] + (values[row] > threshold)
        for row in range(rows):
            leaf = reached[tree, row]
            for output in range(width):
                sums[row, output] += leaves[tree, leaf, output]
    means = np.empty((width, rows), np.float32)
    for output in range(width):
        for row in range(rows):
            means[output, row] = sums[row, output] * np.float32(1 / trees)
    return means
