"""The tree mechanism: regressors fitted on the fly, or oblivious trees that are sampled directly."""

import functools

import numpy as np

from factory.prior.draws import Draws, Floats, Indices
from factory.prior.kernels import kernel
from factory.prior.knobs import choice, integer
from factory.prior.registry import register
from factory.prior.scm.layered import LayeredFamily
from factory.prior.scm.linear import in_blocks, mix
from factory.prior.scm.model import Mechanism
from factory.prior.scm.tree_fitting import average, binned, boost

KINDS = ("sampled", "decision_tree", "extra_trees", "random_forest", "xgboost")


@register
class Tree(Mechanism):
    name = "tree"
    position = 20

    kind: str = choice(
        *KINDS, default={"sampled": 48, "decision_tree": 20, "extra_trees": 16, "random_forest": 10, "xgboost": 6}
    )
    depth: int = integer(1, 8, default=(2, 4))
    trees: int = integer(1, 16, default=(2, 3))  # in an ensemble
    # The most support rows, inputs and outputs that one fit takes. A wider layer mixes the outputs.
    fit_rows: int = integer(4, 100_000, default=64)
    fit_inputs: int = integer(1, 256, default=6)
    fit_outputs: int = integer(1, 64, default=24)
    bins: int = integer(2, 256, default=16)  # the thresholds that XGBoost tries per input

    def __call__(self, inputs: Floats, width: int, draws: Draws) -> Floats:
        if self.kind == "sampled":
            units = draws.below(len(inputs), width, self.trees, self.depth)
            thresholds = inputs[units, draws.below(draws.n_support, *units.shape)]
            return _oblivious(inputs, units, thresholds, draws.weights(width, self.trees, 2**self.depth))
        return in_blocks(functools.partial(self._fitted, draws=draws), inputs, width, self.fit_inputs, draws)

    def _fitted(self, inputs: Floats, width: int, draws: Draws) -> Floats:
        sample = inputs[:, : min(self.fit_rows, draws.n_support)]
        # A noisy random teacher: trees fitted to noise alone spend their splits on single rows.
        targets = np.tanh(2 * mix(sample, min(width, self.fit_outputs), draws))
        targets += 0.5 * draws.weights(*targets.shape)
        if self.kind == "xgboost":
            outputs = boost(binned(inputs, sample.shape[1], self.bins), targets, self.depth, self.trees, draws)
        else:
            outputs = average(self.kind, inputs, targets, self.depth, self.trees, draws)
        return outputs if len(outputs) == width else mix(outputs, width, draws, sparsity=2)


@register
class TreeFamily(LayeredFamily):
    name = mechanism = "tree"
    position = 20


@kernel
def _oblivious(inputs: Floats, units: Indices, thresholds: Floats, leaves: Floats) -> Floats:
    """Sum each output's trees. A tree asks one question a level: is inputs[unit] at least its threshold?"""
    width, trees, depth = units.shape
    out = np.zeros((width, inputs.shape[1]), np.float32)
    leaf = np.empty(inputs.shape[1], np.uint8)
    for output in range(width):
        target = out[output]
        for tree in range(trees):
            leaf[:] = 0
            for level in range(depth):
                source, threshold = inputs[units[output, tree, level]], thresholds[output, tree, level]
                for row in range(len(leaf)):
                    leaf[row] = 2 * leaf[row] + (source[row] >= threshold)
            values = leaves[output, tree]
            for row in range(len(leaf)):
                target[row] += values[leaf[row]]
    return out
