"""Texture: what the cells of a table look like."""

import numpy as np

from factory.study.sampling import FEW_VALUES, at_most, distinct_values
from factory.study.scoring.cuts import Cut

ROWS = 1000
NEARLY_ALL = 0.95
MANY_DUPLICATES = 0.01
RARE = 0.1

HEADINGS = {
    "few_values": f"Columns with at most {FEW_VALUES} values",
    "tied_values": "Columns with more, but under half of their cells distinct",
    "distinct_values": f"Columns with over {NEARLY_ALL:.0%} of their cells distinct",
    "duplicate_rows": f"Tables with over {MANY_DUPLICATES:.0%} duplicate rows",
    "missing_cells": "Tables with a missing cell",
    "rare_minority": f"Binary tasks with a minority under {RARE:.0%}",
}


def texture_of(task: Cut, rng: np.random.Generator) -> dict[str, float]:
    """For each of `HEADINGS`, the share of the task's columns, or whether it holds. Missing cells are NaN in `task`."""
    rows = at_most(np.arange(len(task.y)), ROWS, rng)
    x, y = task.x[rows], task.y[rows]
    distinct, observed = distinct_values(x), (~np.isnan(x)).sum(axis=0)
    few = distinct <= FEW_VALUES
    # A duplicate repeats an earlier row in every cell and in its label. NaN would equal nothing.
    different_rows = len(np.unique(np.column_stack([np.nan_to_num(x, nan=np.inf), y]), axis=0))
    shares = {
        "few_values": few.mean(),
        "tied_values": np.mean(~few & (distinct < observed / 2)),
        "distinct_values": np.mean(~few & (distinct > NEARLY_ALL * observed)),
        "duplicate_rows": len(y) - different_rows > MANY_DUPLICATES * len(y),
        "missing_cells": bool(np.isnan(x).any()),
    }
    return shares | ({"rare_minority": min(y.mean(), 1 - y.mean()) < RARE} if task.n_classes == 2 else {})
