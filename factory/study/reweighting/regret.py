"""Compares the regret in each group with that in the other groups of its key, and discounts what noise explains."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

FALSE_ALARMS = 0.05  # the chance that any group at all stands out, if none differs
FEWEST_EPISODES = 10  # in a group, and in the rest of its key
FULL_MOVE = 0.25  # the difference that earns the largest move, in standard deviations of an episode's regret


class Split(NamedTuple):
    """The episodes of one task that read one key."""

    task: str
    key: str
    labels: NDArray[np.str_]  # the group of each
    regrets: NDArray[np.float64]  # the forest's score minus the model's


class Comparison(NamedTuple):
    task: str
    key: str
    group: str
    episodes: int
    regret: float  # the group's mean
    others: float  # the mean in the key's other groups
    margin: float  # of the difference between those two. It holds for all comparisons at once
    pull: float  # from -1 to 1: the share of the largest move that the difference earns. It is 0 within the margin


def compare_groups(splits: Sequence[Split]) -> list[Comparison]:
    groups = [(split, label) for split in splits for label in _comparable_groups(split)]
    return [_compare(split, label, FALSE_ALARMS / len(groups)) for split, label in groups]  # Bonferroni's correction


def _comparable_groups(split: Split) -> Iterator[str]:
    """Two groups make one comparison, which is filed under the one with more regret."""
    labels, sizes = np.unique(split.labels, return_counts=True)
    large = labels[np.minimum(sizes, len(split.labels) - sizes) >= FEWEST_EPISODES].tolist()
    if large and len(labels) == 2:
        yield max(large, key=lambda label: split.regrets[split.labels == label].mean())
    else:
        yield from large


def _compare(split: Split, label: str, level: float) -> Comparison:
    inside, outside = split.regrets[split.labels == label], split.regrets[split.labels != label]
    difference, variances = inside.mean() - outside.mean(), np.array([inside.var(ddof=1), outside.var(ddof=1)])
    sizes = np.array([len(inside), len(outside)])
    # Regrets have long tails, so a small group that missed them looks steadier than it is. Hence the pooled floor.
    error = np.sqrt(np.sum(np.maximum(variances, np.average(variances, weights=sizes)) / sizes))
    margin = stdtrit(sizes.min() - 1, 1 - level / 2) * error
    pull = 0.0
    if abs(difference) > margin and not np.isclose(difference, 0):
        shrunk = difference * (1 - (margin / difference) ** 2)  # Breiman's garrote: it rises from 0 at the margin
        pull = np.clip(shrunk / (FULL_MOVE * split.regrets.std()), -1, 1)
    figures = map(float, (inside.mean(), outside.mean(), margin, pull))
    return Comparison(split.task, split.key, label, len(inside), *figures)
