"""Finds the totals that a spreadsheet has above or below its rows."""

import re

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from factory.study.tables.cells import Cells

TITLE = re.compile(r"\s*((grand |sub)?totals?|sum|average|mean):?\s*", re.IGNORECASE)
LAST_ROWS = 3
TOLERANCE = 1e-3  # cells are often rounded after their total was taken


def ends_with_title(cells: Cells) -> bool:
    """Whether the last row has a word such as "Total" that no other row has. If others do, it is a category."""
    for column in cells.table.columns:
        cell = column[-1].as_py()
        if isinstance(cell, str) and TITLE.fullmatch(cell) and pc.sum(pc.equal(column, cell)).as_py() == 1:
            return True
    return False


def rows_of_sums(labels: NDArray[np.float64]) -> range:
    """The first row, or the last few, if a label there is the sum of the others. That needs no title."""
    labels = np.where(np.isfinite(labels), labels, 0)
    row = int(np.abs(labels).argmax())
    rows = range(row, len(labels)) if row >= len(labels) - LAST_ROWS else range(1)
    others = np.delete(labels, rows)
    is_sum = np.isclose(labels[row], others.sum(), rtol=TOLERANCE, atol=0)
    return rows if is_sum and abs(labels[row]) > 2 * np.abs(others).max() else range(0)
