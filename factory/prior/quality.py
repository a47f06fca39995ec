"""Quality control. It reads support rows only, and rejects only draws that are degenerate."""

import numpy as np

from factory.prior.columns import FLAT, deviations
from factory.prior.draws import Floats
from factory.prior.settings import Quality
from factory.prior.table import Table

# What to change in a recipe of which every draw is rejected, by the reason.
REMEDIES = {
    "too_few_features": "lower quality.min_active",
    "collapsed_class": "ask for more support rows or fewer classes",
    "rare_class": "ask for more support rows or fewer classes",
    "imbalanced_classes": "raise quality.max_majority",
    "degenerate_target": "raise quality.max_majority",
    "unlearnable": "ask for more rows, or set quality.reject_unlearnable=false",
    "trivial": "lower quality.trivial_error, or set quality.reject_trivial=false",
}


class RejectedError(Exception):
    """Raised, with the reason, by a part that knows early that its draw is of no use."""


def flat_columns(table: Table) -> list[int]:
    return [column for column, (spread,) in enumerate(deviations(table.x, table.n_support).tolist()) if spread <= FLAT]


def refill(table: Table, columns: list[int], noise: Floats) -> None:
    """Replace pruned columns with irrelevant ones, so that the episode keeps its block's shape."""
    table.reset(columns)
    table.x[columns] = noise


def rejection(table: Table, flat: list[int], quality: Quality, n_calibration: int = 0) -> str | None:
    """Why this draw is degenerate, if it is."""
    if table.width - len(flat) < max(1, quality.min_active * table.width):
        return "too_few_features"
    y = table.y[n_calibration : table.n_support]
    if table.n_classes:
        counts = np.bincount(y.astype(np.intp), minlength=table.n_classes).tolist()
        if not all(counts):
            return "collapsed_class"
        if max(counts) > quality.max_majority * len(y):
            return "imbalanced_classes"
    elif _longest_tie_exceeds(y, quality.max_majority):
        return "degenerate_target"
    return None


def _longest_tie_exceeds(y: Floats, share: float) -> bool:
    ordered = np.sort(y)
    run = min(int(share * len(y)), len(y) - 1)
    return bool((ordered[run:] - ordered[: len(y) - run] <= FLAT).any())
