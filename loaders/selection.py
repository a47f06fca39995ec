"""Index arithmetic for a part of a release, which may hold any number of each block's episodes."""

import math
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Indices: TypeAlias = range | NDArray[np.int64]  # ascending; a range has a step of 1


def round_up(count: int, multiple: int) -> int:
    return count + -count % multiple


def as_array(indices: Indices) -> NDArray[np.int64]:
    return np.arange(indices.start, indices.stop, indices.step) if isinstance(indices, range) else indices


def overlap(first: Indices, second: Indices) -> bool:
    """Whether any index is in both."""
    if isinstance(first, range):
        low, high = (second.start, second.stop) if isinstance(second, range) else (second, second + 1)
        return bool(np.any((low < first.stop) & (high > first.start)))
    return overlap(second, first) if isinstance(second, range) else bool(np.isin(first, second).any())


def in_full_runs(indices: NDArray[np.int64], block: int, size: int) -> NDArray[np.bool_]:
    """Which indices are left when those of each block are cut into runs of `size`, and the remainder is dropped."""
    _, starts, counts = np.unique(indices // block, return_index=True, return_counts=True)
    return np.arange(len(indices)) < np.repeat(starts + counts - counts % size, counts)


def common_run(indices: NDArray[np.int64], block: int) -> int:
    """The largest size at which consecutive batches of these indices each stay inside one block."""
    return int(np.gcd.reduce(np.flatnonzero(np.diff(indices // block)) + 1, initial=block))


def order_by_shape(indices: NDArray[np.int64], block: int, least: int) -> NDArray[np.int64]:
    """Positions in `indices`, arranged so that as many batches as can be have one shape, at any power-of-two size.

    Each block's share is cut into runs of `block`, ..., 4 × `least`, 2 × `least` and `least`. Longer runs come first,
    so every run starts at a multiple of its length.
    """
    doublings = range(int(math.log2(block // least)) + 1)
    run_length = np.zeros(len(indices), np.int16)
    for size in sorted({block, *(least << times for times in doublings if block % (least << times) == 0)}):
        run_length[in_full_runs(indices, block, size)] = size
    return np.argsort(-run_length, kind="stable")
