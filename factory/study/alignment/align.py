"""Structural alignment of a prior with a real table: equations 14 to 16 of the O'Prior paper."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.stats import rankdata, wasserstein_distance

from factory.study.alignment.structure import Structure

ITERATIONS = 10
EPISODES_PER_ITERATION = 50
QUANTILES = 4096
SPECTRUM_WEIGHT = 5


@dataclass(frozen=True)
class Estimate:
    mean: float
    deviation: float

    def __str__(self) -> str:
        return f"{self.mean:.3f} ± {self.deviation:.3f}"


@dataclass(frozen=True)
class Alignment:
    marginal: Estimate
    correlation: Estimate
    q: Estimate


def align(
    episodes: Sequence[Structure], tables: Mapping[str, Structure], iterations: int = ITERATIONS
) -> tuple[dict[str, Alignment], Alignment]:
    """The alignment with each table, and the mean over tables. Each iteration pools its own share of `episodes`."""
    pools = [episodes[first::iterations] for first in range(iterations)]
    values = [quantiles(np.concatenate([episode.values for episode in pool])) for pool in pools]
    spectra = [np.concatenate([episode.spectrum for episode in pool]) for pool in pools]
    scores = {}
    for name, table in tables.items():
        real = quantiles(table.values)
        marginal = np.exp([-marginal_distance(pooled, real) for pooled in values])
        correlation = np.exp([-SPECTRUM_WEIGHT * wasserstein_distance(pooled, table.spectrum) for pooled in spectra])
        scores[name] = np.array([marginal, correlation, np.sqrt(marginal * correlation)])
    return {name: _summarise(runs) for name, runs in scores.items()}, _summarise(np.mean([*scores.values()], axis=0))


def quantiles(values: NDArray[np.float32]) -> NDArray[np.float32]:
    """Evenly spaced order statistics, which stand for the whole sample."""
    return np.sort(values)[((np.arange(QUANTILES) + 0.5) * len(values) / QUANTILES).astype(np.intp)]


def marginal_distance(first: NDArray[np.float32], second: NDArray[np.float32]) -> float:
    """W1 between two sorted samples of one size, after both pass through the distribution function of their union.

    Normalising each by its own quantiles would make both uniform, whatever their shapes.
    """
    ranks = rankdata(np.concatenate([first, second])).reshape(2, -1)
    return float(np.abs(ranks[0] - ranks[1]).mean() / ranks.size)


def _summarise(runs: NDArray[np.float64]) -> Alignment:
    return Alignment(*(Estimate(float(row.mean()), float(row.std(ddof=1))) for row in runs))
