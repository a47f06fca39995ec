"""Extremely randomised regression trees on bootstrap samples, which keep only their out-of-bag predictions."""

import functools

import numpy as np
from numpy.typing import NDArray

from factory.prior.draws import Floats, Indices
from factory.prior.kernels import kernel, whole_registers
from factory.prior.table import Table

DEPTH = 6
SPLITS = 2**DEPTH - 1
LEAST_RANGE = np.float32(1e-7)  # of a feature within a node, for it to be split

finite_kernel = functools.partial(kernel, fastmath={"nnan", "nsz"})  # with no NaN to mind, min and max are SIMD


class Forest:
    """Fits the target of a table's first `rows`, with classes as one-hot vectors.

    A row's target is the vector that holds its `values` entry at its `slots` entry, and 0 elsewhere.
    """

    def __init__(self, table: Table, rows: int) -> None:
        self._x = np.zeros((rows, whole_registers(table.width)), np.float32)
        self._x[:, : table.width] = table.x[:, :rows].T
        y = table.y[:rows].astype(float)
        self._slots = y.astype(np.intp) if table.n_classes else np.zeros(rows, np.intp)
        self._values = (np.ones(rows) if table.n_classes else (y - y.mean()) / (y.std() or 1)).astype(np.float32)
        self._sums, self._votes = np.zeros((rows, max(table.n_classes, 1)), np.float32), np.zeros(rows, np.float32)

    def grow(self, trees: int, rng: np.random.Generator) -> None:
        rows, features = self._x.shape
        bags, cuts = rng.random((trees, rows), np.float32), rng.random((trees, SPLITS, features), np.float32)
        _grow(self._x, self._slots, self._values, bags, cuts, self._sums, self._votes)

    def errors(self) -> tuple[Floats, Floats]:
        """The squared errors of the mean target and of the forest, on each row that some tree has left out."""
        return _errors(self._slots, self._values, self._sums, self._votes)


@kernel
def _grow(x: Floats, slots: Indices, values: Floats, bags: Floats, cuts: Floats, sums: Floats, votes: Floats) -> None:
    rows, outputs = sums.shape
    # Each node owns a run of the rows in the bag and a run of those outside it. Node n has children 2n + 1 and 2n + 2.
    inside, outside = np.empty(rows, np.uint32), np.empty(rows, np.uint32)
    runs = np.empty((2 * SPLITS + 1, 4), np.intp)
    totals, work = np.empty(outputs + 1, np.float32), np.empty((outputs + 4, x.shape[1]), np.float32)
    for tree in range(len(bags)):
        copies = np.zeros(rows, np.float32)
        for draw in bags[tree]:
            copies[int(np.float64(draw) * rows)] += 1
        n_inside = 0
        for row in range(rows):
            inside[n_inside] = outside[row - n_inside] = row
            n_inside += copies[row] > 0
        runs[:] = 0
        runs[0, 1], runs[0, 3] = n_inside, rows - n_inside
        for node in range(len(runs)):
            start, stop, out_start, out_stop = runs[node, 0], runs[node, 1], runs[node, 2], runs[node, 3]
            if out_start == out_stop:  # no prediction depends on it
                continue
            bagged, left_out = inside[start:stop], outside[out_start:out_stop]
            pure = _add_up(bagged, slots, values, copies, totals)
            feature = -1
            if node < SPLITS and not pure:
                feature = _best_split(x, bagged, slots, values, copies, totals, cuts[tree, node], work)
            if feature < 0:
                for row in left_out:
                    votes[row] += 1
                    for output in range(outputs):
                        sums[row, output] += totals[output] / totals[outputs]
                continue
            threshold = work[-1, feature]
            middle = start + _partition(x, bagged, feature, threshold)
            out_middle = out_start + _partition(x, left_out, feature, threshold)
            runs[2 * node + 1] = start, middle, out_start, out_middle
            runs[2 * node + 2] = middle, stop, out_middle, out_stop


@kernel
def _add_up(rows: NDArray[np.uint32], slots: Indices, values: Floats, copies: Floats, totals: Floats) -> bool:
    """Put the targets' sum, and then their count, in `totals`. Returns whether they are all equal."""
    totals[:] = 0
    pure, count = True, np.float32(0)
    for row in rows:
        totals[slots[row]] += copies[row] * values[row]
        count += copies[row]
        pure &= (slots[row] == slots[rows[0]]) & (values[row] == values[rows[0]])
    totals[-1] = count
    return pure


@finite_kernel
def _best_split(
    x: Floats,
    rows: NDArray[np.uint32],
    slots: Indices,
    values: Floats,
    copies: Floats,
    totals: Floats,
    cuts: Floats,
    work: Floats,
) -> int:
    """Cut each feature at a random point of its range. Returns the one that lowers the error most, or -1.

    The thresholds are left in the last row of `work`.
    """
    features, outputs = x.shape[1], len(totals) - 1
    counts, scores, low, high = work[outputs], work[-3], work[-2], work[-1]  # the rows before hold the left sums
    work[:-2], low[:], high[:] = 0, np.float32(3e38), np.float32(-3e38)
    last = len(rows) - 1
    for place in range(0, len(rows), 4):  # four rows at once wait less for `low` and `high` to be stored
        a, b, c, d = rows[place], rows[min(place + 1, last)], rows[min(place + 2, last)], rows[min(place + 3, last)]
        for feature in range(features):
            four = x[a, feature], x[b, feature], x[c, feature], x[d, feature]
            low[feature], high[feature] = min(low[feature], min(*four)), max(high[feature], max(*four))
    thresholds = high
    for feature in range(features):
        extent = high[feature] - low[feature]
        thresholds[feature] = low[feature] + cuts[feature] * extent if extent > LEAST_RANGE else high[feature]
    for row in rows:
        slot, weight, value = np.uintp(slots[row]), copies[row], values[row]
        for feature in range(features):
            left = weight if x[row, feature] <= thresholds[feature] else np.float32(0)
            counts[feature] += left
            work[slot, feature] += left * value
    count = totals[outputs]
    for output in range(outputs):
        total = totals[output]
        for feature in range(features if total else 0):
            left, right = work[output, feature], total - work[output, feature]
            n_left, n_right = counts[feature], max(count - counts[feature], np.float32(1))
            scores[feature] += left * left / n_left + right * right / n_right
    best, best_score, ties = -1, np.float32(-1), 0
    for feature in range(features):
        if counts[feature] < count and scores[feature] >= best_score:
            ties = ties + 1 if scores[feature] == best_score else 1
            if (cuts[feature] * 4096) % 1 * ties < 1:  # small nodes often tie; a cut's low digits pick the winner
                best, best_score = feature, scores[feature]
    return best


@kernel
def _partition(x: Floats, rows: NDArray[np.uint32], feature: int, threshold: float) -> int:
    """Move the rows at or below the threshold to the front, without a branch, and count them."""
    count = 0
    for place in range(len(rows)):
        row = rows[place]
        rows[place], rows[count] = rows[count], row
        count += x[row, feature] <= threshold
    return count


@kernel
def _errors(slots: Indices, values: Floats, sums: Floats, votes: Floats) -> tuple[Floats, Floats]:
    rows, outputs = sums.shape
    mean = np.zeros(outputs)
    for row in range(rows):
        mean[slots[row]] += values[row] / rows
    of_mean, of_forest, count = np.zeros(rows, np.float32), np.zeros(rows, np.float32), 0
    for row in range(rows):
        if votes[row]:
            for output in range(outputs):
                target = values[row] if output == slots[row] else np.float32(0)
                of_mean[count] += (target - mean[output]) ** 2
                of_forest[count] += (target - sums[row, output] / votes[row]) ** 2
            count += 1
    return of_mean[:count], of_forest[:count]
