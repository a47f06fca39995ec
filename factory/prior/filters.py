"""Rejects tasks that a small forest cannot learn, or that it solves outright. It reads no query row."""

import numpy as np

from factory.prior.draws import Floats
from factory.prior.filters_forest import Forest
from factory.prior.settings import Quality
from factory.prior.table import Table

TREES = 25
RESAMPLES = 200
SIGNIFICANCE = 0.05
# A task whose gain is this many standard errors above 0 is learnable beyond doubt, and needs no more trees or rows.
CERTAIN = 4.0
TREES_PER_LOOK = 5
FIRST_LOOK_ROWS = 1024


def filter_reason(table: Table, quality: Quality, rng: np.random.Generator) -> str | None:
    """Why the filters reject a table, if they do.

    Args:
        table: A finished table, of which only the first `n_support` rows are read.
        quality: Says which filters are on. Both compare the forest's out-of-bag error with that of the mean target.
        rng: Grows the trees and draws the resamples.
    """
    may_stop_early = not quality.reject_trivial
    if may_stop_early and table.n_support > 2 * FIRST_LOOK_ROWS:
        forest = Forest(table, FIRST_LOOK_ROWS)
        forest.grow(2 * TREES_PER_LOOK, rng)
        if _standard_errors(np.subtract(*forest.errors())) > CERTAIN:
            return None
    forest = Forest(table, table.n_support)
    for _ in range(TREES // TREES_PER_LOOK):
        forest.grow(TREES_PER_LOOK, rng)
        of_mean, of_forest = forest.errors()
        if may_stop_early and _standard_errors(of_mean - of_forest) > CERTAIN:
            return None
    if quality.reject_trivial and of_forest.sum() <= quality.trivial_error**2 * of_mean.sum():
        return "trivial"
    return "unlearnable" if quality.reject_unlearnable and not _significant(of_mean - of_forest, rng) else None


def _standard_errors(gains: Floats) -> float:
    """How many standard errors the mean gain lies above 0."""
    total, squares = float(gains.sum()), float(np.dot(gains, gains))
    return total / max(squares - total * total / max(len(gains), 1), 1e-30) ** 0.5


def _significant(gains: Floats, rng: np.random.Generator) -> bool:
    """A one-sided bootstrap test of the mean gain, which is run only where its outcome is in doubt."""
    distance = _standard_errors(gains)
    if not 0 < distance <= CERTAIN:
        return distance > 0
    batch = 20  # resamples held at once
    draws = (rng.integers(len(gains), size=(batch, len(gains))) for _ in range(RESAMPLES // batch))
    without_gain = sum(int((gains.take(rows).sum(axis=1) <= 0).sum()) for rows in draws)
    return without_gain < SIGNIFICANCE * RESAMPLES
