"""How a graph centres and scales its units and columns. Each step fits on the first `n_support` rows."""

import numpy as np
from numpy.typing import NDArray

from factory.prior.columns import mean_and_deviation
from factory.prior.draws import Floats
from factory.prior.kernels import kernel, summing_kernel
from factory.prior.quality import RejectedError

SOFTENING = 1e-4  # added to a unit's deviation, so that one which barely varies stays small
LEAST_DEVIATION = 1e-6  # the same for a column, as a floor
SCORE_LIMIT = np.float32(1e4)  # out of a support row's reach; it keeps a query row finite


def standardise_units(x: Floats, n_support: int) -> Floats:
    """Standard scores of [units, rows], as a new array. Rejects the draw if a support row has overflowed."""
    scores, finite = _standard_scores(x, n_support)
    if not finite:
        raise RejectedError("overflow")
    return scores


@kernel
def _standard_scores(x: Floats, n_support: int) -> tuple[Floats, bool]:
    scores = np.empty(x.shape, np.float32)
    for unit in range(len(x)):
        mean, deviation = mean_and_deviation(x[unit, :n_support])
        if not np.isfinite(mean):
            return scores, False
        centre, scale = np.float32(mean), np.float32(1 / (deviation + SOFTENING))
        for row in range(x.shape[1]):
            score = (x[unit, row] - centre) * scale
            scores[unit, row] = min(max(score, -SCORE_LIMIT), SCORE_LIMIT) if score == score else np.float32(0)
    return scores, True


@summing_kernel
def weigh_units(scores: Floats, weights: Floats, n_support: int) -> None:
    """Give each unit its weight, and the node a mean squared length of 1, in place."""
    total = 0.0
    for unit in range(len(scores)):
        squares = np.float32(0)
        for row in range(n_support):
            squares += scores[unit, row] * scores[unit, row]
        total += np.float64(weights[unit]) ** 2 * squares
    for unit in range(len(scores)):
        scale = np.float32(weights[unit] / (np.sqrt(total / n_support) + 1e-8))
        for row in range(scores.shape[1]):
            scores[unit, row] *= scale


@kernel
def finish_columns(x: Floats, categorical: NDArray[np.bool_], n_support: int, reach: float) -> None:
    """Clip each column at `reach` deviations of its inliers, then standardise the numeric ones, in place.

    Inliers lie within `reach` deviations of the whole column. A column with one value becomes zeros.
    """
    for column in range(len(x)):
        values = x[column]
        support = values[:n_support]
        mean, deviation = _moments_within(support, -np.inf, np.inf)
        if deviation == 0:
            values[:] = 0
            continue
        margin = reach * max(deviation, LEAST_DEVIATION)
        mean, deviation = _moments_within(support, mean - margin, mean + margin)
        margin = reach * max(deviation, LEAST_DEVIATION)
        low, high = mean - margin, mean + margin
        if categorical[column]:  # the same levels merge, and codes stay whole
            low, high = np.floor(low), np.ceil(high)
        for row in range(len(values)):
            values[row] = min(max(values[row], np.float32(low)), np.float32(high))
        if not categorical[column]:
            mean, deviation = _moments_within(support, -np.inf, np.inf)
            centre, scale = np.float32(mean), np.float32(1 / max(deviation, LEAST_DEVIATION))
            for row in range(len(values)):
                values[row] = (values[row] - centre) * scale


@summing_kernel
def _moments_within(values: Floats, low: float, high: float) -> tuple[float, float]:
    """The mean and sample deviation of the values from `low` to `high`."""
    count = total = squares = 0.0
    for row in range(len(values)):
        inside = np.float64((low <= values[row]) & (values[row] <= high))
        count += inside
        total += inside * values[row]
    mean = total / count
    for row in range(len(values)):
        squares += np.float64((low <= values[row]) & (values[row] <= high)) * (values[row] - mean) ** 2
    return mean, np.sqrt(squares / max(count - 1, 1))
