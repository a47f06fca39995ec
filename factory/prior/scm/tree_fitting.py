"""Fits small regression trees, as scikit-learn and XGBoost do. The tests hold their predictions to those libraries'.

On 64 rows, a call of either library costs as much as a whole episode, and nearly all of that is overhead.
Each function takes `inputs` [units, rows] and `targets` [outputs, n] for the first n rows, and predicts every row.
"""

import numpy as np

from factory.prior import counters
from factory.prior.draws import Draws, Floats, Indices
from factory.prior.kernels import kernel, summing_kernel

MIN_LEAF = 3  # rows, except in boosting
FOREST_INPUTS = 0.6  # the share that a random forest tries at each node
LEARNING_RATE = 0.6
PENALTY = 1.0  # XGBoost's λ, on the squares of the leaves' values
# Where a cut lies: halfway between two values, at the lower of them, or anywhere in the node's range.
MIDWAY, LOWER, RANDOM = range(3)


def average(kind: str, inputs: Floats, targets: Floats, depth: int, trees: int, draws: Draws) -> Floats:
    """A "decision_tree", or the mean of the trees of "extra_trees" or a "random_forest"."""
    n, is_forest, count = targets.shape[1], kind == "random_forest", 1 if kind == "decision_tree" else trees
    tried = max(1, int(FOREST_INPUTS * len(inputs))) if is_forest else len(inputs)
    rule = depth, max(1, min(MIN_LEAF, n // 4)), tried, RANDOM if kind == "extra_trees" else MIDWAY, 0.0
    order, shares = inputs[:, :n].argsort(kind="stable"), targets / np.float32(count)
    predictions = np.zeros((len(targets), inputs.shape[1]), np.float32)
    for _ in range(count):
        copies = np.bincount(draws.below(n, n), minlength=n) if is_forest else np.ones(n, np.intp)
        _add_tree(predictions, inputs, order, shares, copies, rule, draws)
    return predictions


def boost(inputs: Floats, targets: Floats, depth: int, rounds: int, draws: Draws) -> Floats:
    """XGBoost's trees with a vector in each leaf, under squared error and from a base score of 0."""
    n = targets.shape[1]
    order, copies = inputs[:, :n].argsort(kind="stable"), np.ones(n, np.intp)
    predictions = np.zeros((len(targets), inputs.shape[1]), np.float32)
    for _ in range(rounds):
        step = LEARNING_RATE * (targets - predictions[:, :n])
        _add_tree(predictions, inputs, order, step, copies, (depth, 1, len(inputs), LOWER, PENALTY), draws)
    return predictions


def binned(inputs: Floats, n: int, bins: int) -> Floats:
    """The number of each value's bin. The bins share the distinct values of the first `n` rows evenly."""
    codes = np.empty(inputs.shape, np.float32)
    for unit, values in enumerate(inputs):
        levels = np.unique(values[:n])
        codes[unit] = levels[np.arange(1, bins) * len(levels) // bins].searchsorted(values, "right")
    return codes


def _add_tree(
    predictions: Floats,
    inputs: Floats,
    order: Indices,
    targets: Floats,
    copies: Indices,
    rule: tuple[int, int, int, int, float],
    draws: Draws,
) -> None:
    """`order` sorts each input's fitted rows, and `copies` counts how often the tree's sample holds each."""
    depth, outputs = rule[0], len(targets)
    leaves, values = np.zeros(inputs.shape[1], np.intp), np.zeros((2 ** (depth + 1), outputs), np.float32)
    work = np.arange(len(inputs)), np.empty(len(copies), np.intp), np.empty(outputs, np.float32)
    _grow(inputs, order, targets.T.copy(), copies, *rule, draws.reserve(), leaves, values, *work)
    _add_leaves(predictions, leaves, values)


@summing_kernel
def _grow(
    inputs: Floats,
    order: Indices,
    targets: Floats,
    copies: Indices,
    depth: int,
    min_leaf: int,
    tried: int,
    cut_at: int,
    penalty: float,
    counter: int,
    node_of: Indices,
    values: Floats,
    candidates: Indices,
    members: Indices,
    left: Floats,
) -> None:
    """Write each row's leaf to `node_of`, and each node's value to `values`. Node n has children 2n + 1 and 2n + 2."""
    n, outputs = targets.shape
    for node in range(2 ** (depth + 1) - 1):
        total, weight = values[node], 0
        for row in range(n):
            if node_of[row] == node:
                weight += copies[row]
                for output in range(outputs):
                    total[output] += np.float32(copies[row]) * targets[row, output]
        if weight == 0:
            continue
        best, best_unit, best_cut, any_varies = -1.0, -1, 0.0, False
        if penalty:  # only then can a split make matters worse
            best = np.float64(_squares(total)) / (weight + penalty)
        counter += 2 * len(inputs)
        counters.shuffle(candidates, counter)
        for turn in range(len(inputs) if node < 2**depth - 1 else 0):
            if turn >= tried and any_varies:
                break
            unit, count = candidates[turn], 0
            x = inputs[unit]
            for place in range(n):
                members[count] = row = order[unit, place]
                count += (node_of[row] == node) & (copies[row] > 0)
            low, high = x[members[0]], x[members[count - 1]]
            any_varies |= low < high
            random_cut = low + counters.unit(counter + len(inputs) + turn) * (high - low)
            left_weight = 0
            for output in range(outputs):
                left[output] = 0
            for place in range(count - 1):
                row = members[place]
                left_weight += copies[row]
                for output in range(outputs):
                    left[output] += np.float32(copies[row]) * targets[row, output]
                below, above = np.float64(x[row]), np.float64(x[members[place + 1]])
                cut = random_cut if cut_at == RANDOM else below if cut_at == LOWER else (below + above) / 2
                if below <= cut < above and min_leaf <= left_weight <= weight - min_leaf:
                    left_squares = right_squares = np.float32(0)
                    for output in range(outputs):
                        left_squares += left[output] * left[output]
                        right_squares += (total[output] - left[output]) * (total[output] - left[output])
                    gain = left_squares / (left_weight + penalty) + right_squares / (weight - left_weight + penalty)
                    if gain > best:
                        best, best_unit, best_cut = gain, unit, cut
        if best_unit >= 0:
            for row in range(len(node_of)):
                if node_of[row] == node:
                    node_of[row] = 2 * node + 1 + (inputs[best_unit, row] > best_cut)
        for output in range(outputs):
            total[output] /= weight + penalty


@kernel
def _add_leaves(predictions: Floats, leaves: Indices, values: Floats) -> None:
    for output in range(len(predictions)):
        for row in range(len(leaves)):
            predictions[output, row] += values[np.uintp(leaves[row]), output]


@summing_kernel
def _squares(values: Floats) -> np.float32:
    total = np.float32(0)
    for place in range(len(values)):
        total += values[place] * values[place]
    return total
