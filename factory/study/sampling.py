"""Takes from episodes what is measured: their cells, their settings, and samples of either."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from manifests import Episode

FEW_VALUES = 10  # a column with no more than this is discrete


def observed_cells(episode: Episode) -> NDArray[np.float32]:
    """The features with imputed cells back at NaN, as they are in a real table."""
    return np.where(episode.missing, np.nan, episode.x)


def distinct_values(x: NDArray[np.float32]) -> NDArray[np.int64]:
    """How many different values each column has, without its missing cells."""
    return (~np.isnan(x)).any(axis=0) + (np.diff(np.sort(x, axis=0), axis=0) > 0).sum(axis=0)


def at_most(array: NDArray[Any], count: int, rng: np.random.Generator) -> NDArray[Any]:
    """The array, or `count` random entries of its first axis if it has more."""
    return array if len(array) <= count else array[rng.choice(len(array), count, replace=False, shuffle=False)]


def dotted_items(tree: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """The values of a recipe or of ω, each with its dotted key."""
    for key, value in tree.items():
        if isinstance(value, dict):
            yield from dotted_items(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value
