"""Narrows columns to the float32 that learners take, without merging their values."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from factory.errors import FactoryError

FAR_FROM_ZERO = 100  # in spreads of the column
BLOCK_ROWS = 4096
SAMPLE = 1000  # rows from which a column's spread is judged


def as_codes(values: NDArray[np.float64]) -> NDArray[np.float32]:
    """0, 1, ... in the order of the values that occur."""
    codes, _ = pd.factorize(values, sort=True)
    return np.where(codes < 0, np.nan, codes).astype(np.float32)


def origin_of(values: NDArray[np.float64]) -> float:
    """What to take from values, such as Unix times, that lie so far from zero that float32 would merge them."""
    sample = values[:: max(1, len(values) // SAMPLE)]
    sample = np.unique(sample[np.isfinite(sample)])
    if len(sample) == 0:
        return 0.0
    low, high = np.quantile(sample, [0.25, 0.75], method="nearest")
    if abs(low) <= FAR_FROM_ZERO * (high - low) or abs(low) > np.finfo(np.float32).max:
        return 0.0
    distinct = np.unique(values[np.isfinite(values)])
    with np.errstate(over="ignore"):
        if len(np.unique(distinct.astype(np.float32))) == len(distinct):
            return 0.0
    # The least value, unless it is a stray such as 0 for "never".
    return float(distinct[distinct >= low - FAR_FROM_ZERO / 10 * (high - low)][0])


def as_float32(values: NDArray[np.float64], column: str) -> NDArray[np.float32]:
    with np.errstate(over="ignore"):
        narrow = values.astype(np.float32)
    infinite = np.isinf(narrow)
    if len(too_large := values[infinite][np.isfinite(values[infinite])]):
        raise FactoryError(f"column {column!r} holds {too_large[0]:g}, which is too large for float32: rescale it")
    narrow[infinite] = np.nan
    return narrow


def side_by_side(columns: list[NDArray[np.float32]]) -> NDArray[np.float32]:
    """`np.column_stack`, in blocks of rows that stay in the CPU's cache."""
    x = np.empty((len(columns[0]), len(columns)), np.float32)
    for start in range(0, len(x), BLOCK_ROWS):
        rows = slice(start, start + BLOCK_ROWS)
        np.stack([column[rows] for column in columns], axis=1, out=x[rows])
    return x
