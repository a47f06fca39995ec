"""Quality control. It reads support rows only, and rejects only draws that are degenerate."""

import numpy as np

from factory.columns import FLAT, deviations, standardise
from factory.draws import Floats
from factory.recipes.schema import Quality
from factory.table import Table

RIDGE_ROWS = 256
RIDGE_COLUMNS = 48
RIDGE_PENALTY = 8


def flat_columns(table: Table) -> list[int]:
    return (deviations(table.x, table.n_support)[:, 0] <= FLAT).nonzero()[0].tolist()


def refill(table: Table, columns: list[int], noise: Floats) -> None:
    """Replace pruned columns with irrelevant ones, so that the episode keeps its block's shape."""
    table.reset(columns)
    table.x[columns] = noise


def rejection(table: Table, flat: list[int], quality: Quality, examined: bool) -> str | None:
    """Why this draw is rejected, if it is."""
    if table.width - len(flat) < max(1, quality.min_active * table.width):
        return "too_few_features"
    y = table.y[: table.n_support]
    if table.n_classes:
        counts = np.bincount(y.astype(np.intp), minlength=table.n_classes)
        if not counts.all():
            return "collapsed_class"
        if counts.max() > quality.max_majority * len(y):
            return "imbalanced_classes"
    elif _longest_tie_exceeds(y, quality.max_majority):
        return "degenerate_target"
    if examined and ridge_fit(table) < quality.min_fit:
        return "unlearnable"
    return None


def ridge_fit(table: Table) -> float:
    """The leave-one-out R² of ridge regression on some support rows, for the target or its one-hot classes."""
    rows = min(table.n_support, RIDGE_ROWS)
    x = np.arcsinh(standardise(np.ascontiguousarray(table.x[:RIDGE_COLUMNS, :rows]), rows))
    x -= x.mean(axis=1, keepdims=True)
    y = table.y[None, :rows]
    if table.n_classes:
        y = (y == np.arange(table.n_classes)[:, None]).astype(np.float32)
    y = y - y.mean(axis=1, keepdims=True)
    solved = np.linalg.inv(x @ x.T + RIDGE_PENALTY * np.eye(len(x), dtype=np.float32)) @ x
    errors = (y - y @ solved.T @ x) / (1 - (x * solved).sum(axis=0))
    return 1 - float(np.vdot(errors, errors)) / max(float(np.vdot(y, y)), FLAT)


def _longest_tie_exceeds(y: Floats, share: float) -> bool:
    ordered = np.sort(y)
    run = min(int(share * len(y)), len(y) - 1)
    return bool((ordered[run:] - ordered[: len(y) - run] <= FLAT).any())
