"""Takes the cells of an episode, and samples of them, for measuring."""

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
