"""Narrows columns to the float32 that learners take, without merging their values."""

import numpy as np
from numpy.typing import NDArray

from factory.errors import FactoryError

FAR_FROM_ZERO = 100  # in interquartile ranges


def as_float32(values: NDArray[np.float64], column: str) -> tuple[NDArray[np.float32], bool]:
    """The values, and whether their median was taken from them first, as it must be from Unix times."""
    values = np.where(np.isfinite(values), values, np.nan)
    distinct = np.unique(values[~np.isnan(values)])
    if np.abs(distinct).max(initial=0) > np.finfo(np.float32).max:
        raise FactoryError(f"column {column!r} holds {max(distinct, key=abs):g}, too large for float32: rescale it")
    if not np.diff(distinct.astype(np.float32)).all():
        low, median, high = np.quantile(distinct, [0.25, 0.5, 0.75], method="lower")
        if abs(median) > FAR_FROM_ZERO * (high - low):
            return (values - median).astype(np.float32), True
    return values.astype(np.float32), False
