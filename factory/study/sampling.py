"""Takes from episodes what is measured: their cells, their settings, and samples of either."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from manifests import Episode


def observed_cells(episode: Episode) -> NDArray[np.float32]:
    """The features with imputed cells back at NaN, as they are in a real table."""
    return np.where(episode.missing, np.nan, episode.x)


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
