"""Tells row numbers and identifiers from features. In a sorted table they give the label away."""

import re

import numpy as np
from numpy.typing import NDArray

from factory.study.tables.numbers import FEW_VALUES

# What pandas, R, readr and Spark call an index that had no name.
SAVED_INDEX = re.compile(r"|Unnamed: 0(\.\d+)*|__index_level_\d+__|__null_dask_index__|row\.?names")
# These are also what programs call an index, but a feature could bear them.
ROW_NUMBER = re.compile(r"id|index|idx|level_0|row|_c0|\.\.\.1", re.IGNORECASE)
IDENTIFIER_WORDS = {"id", "uid", "uuid", "guid", "identifier", "rowid", "userid"}
NUMBERING_WORDS = {"no", "nr", "num", "number", "key", "code", "serial", "#"}
TIME_WORDS = {"year", "month", "week", "day", "days", "hour", "minute", "second", "time", "age", "date", "timestamp"}
ROWS_PER_CATEGORY = 10
NEARLY_ALL = 0.9
STACKED_FILES = 4
EXPECTED_TIES = 10  # a measurement that should have this many has none once in 20,000 tables


def has_identifier_name(name: str) -> bool:
    """Such as `Id`, `customer_id`, `PassengerId` or `id_client`, but not `acid` or `valid`."""
    words = _words(name)
    return bool(SAVED_INDEX.fullmatch(name) or IDENTIFIER_WORDS & {*words[:1], *words[-1:]})


def is_identifier(name: str, kind: str, values: NDArray[np.float64], is_index: bool) -> bool:
    """Whether a column names its rows, and does not describe them.

    Args:
        name: The column's name.
        kind: What it holds, as in `Column`.
        values: Its numbers, or the codes of its text.
        is_index: Whether pandas saved the column as its index.
    """
    if SAVED_INDEX.fullmatch(name):
        return True
    present = values[np.isfinite(values)]
    is_sparse = len(present) < len(values) / 2 and not has_identifier_name(name)
    if kind == "date" or is_sparse or (np.floor(present) < present).any():
        return False
    distinct = np.unique(present)
    share = len(distinct) / max(len(present), 1)
    if has_identifier_name(name) or ROW_NUMBER.fullmatch(name.strip()):
        # A store_id that many rows share is a category. A patient_id that a few rows share is not.
        is_rounded = bool((distinct > 2**53).any())  # to float64, which has merged neighbours
        return is_rounded or share > 0.5 or (len(distinct) > FEW_VALUES and share > 1 / ROWS_PER_CATEGORY)
    words = _words(name)
    if kind == "category" or is_index or NUMBERING_WORDS & {*words[-1:]}:
        return share >= NEARLY_ALL
    # Files that were stacked count their rows more than once.
    counts_rows = share >= 1 / STACKED_FILES and np.mean(np.diff(present) == 1) >= NEARLY_ALL
    return (share == 1 or bool(counts_rows)) and not TIME_WORDS & {*words} and _is_numbering(distinct)


def _words(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[^\W\d_]+|#", name)]


def _is_numbering(distinct: NDArray[np.float64]) -> bool:
    """Whether sorted whole numbers lie so close together that measurements would have repeated."""
    low, high, count = distinct[0], distinct[-1], len(distinct)
    is_years = low >= 1700 and high <= 2100
    is_unix_time = any(low >= 1e9 * unit / 2 and high <= 2.2e9 * unit for unit in (1, 1e3, 1e6, 1e9))
    steps = np.diff(distinct)
    is_grid = (steps == steps[:1]).all() and high - low >= count  # such as doses of 10, 20, 30
    if low < 0 or is_years or is_unix_time or is_grid:
        return False
    return bool(high - low + 1 == count or count**2 / (2 * (high - low)) >= EXPECTED_TIES)
