"""Keeps a function's hidden values small enough for the cache, however long the table is."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from factory.prior.draws import Floats

CHUNK_ROWS = 1024


def in_chunks(function: Callable[[Floats], NDArray[Any]], x: Floats) -> NDArray[Any]:
    """`function(x)` for [units, rows], where `function` treats each row by itself."""
    rows = x.shape[1]
    if rows <= 2 * CHUNK_ROWS:
        return function(x)
    chunks = (np.ascontiguousarray(x[:, start : start + CHUNK_ROWS]) for start in range(0, rows, CHUNK_ROWS))
    return np.concatenate([function(chunk) for chunk in chunks], axis=-1)
