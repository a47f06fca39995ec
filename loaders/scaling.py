"""Clips and standardises an episode as TabICL's prior does, but with statistics of the support rows alone."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from manifests import Episode

OUTLIER_DEVIATIONS = 4.0
LEAST_DEVIATION = 1e-6
Z_LIMIT = 100.0


def clipped_and_standardised(episode: Episode) -> Episode:
    """The episode with every column scaled, and its target too if it is a regression."""
    y = episode.y if episode.n_classes else _scale(episode.y[:, None], episode.n_support)[:, 0]
    return replace(episode, x=_scale(episode.x, episode.n_support), y=y)


def _scale(columns: NDArray[np.float32], n_support: int) -> NDArray[np.float32]:
    values = columns.astype(np.float64)  # [rows, features]; the squares of float32 values can overflow float32
    support = values[:n_support]  # a view, so it is clipped with the rest
    mean, deviation = _moments(support)
    # Outliers inflate the first deviation, so the bounds come from the rows inside it.
    mean, deviation = _moments(support, np.abs(support - mean) <= OUTLIER_DEVIATIONS * deviation)
    values.clip(mean - OUTLIER_DEVIATIONS * deviation, mean + OUTLIER_DEVIATIONS * deviation, out=values)
    mean, deviation = _moments(support)
    values -= mean
    values /= deviation
    return values.clip(-Z_LIMIT, Z_LIMIT, out=values).astype(np.float32)


def _moments(rows: NDArray[Any], counted: NDArray[np.bool_] | None = None) -> tuple[NDArray[Any], NDArray[Any]]:
    """Each column's mean and sample standard deviation, over the cells that are counted."""
    count = len(rows) if counted is None else counted.sum(0)
    mean = (rows if counted is None else rows * counted).sum(0) / count
    centred = rows - mean if counted is None else (rows - mean) * counted
    variance = np.einsum("rf,rf->f", centred, centred) / np.maximum(count - 1, 1)
    return mean, np.maximum(np.sqrt(variance), LEAST_DEVIATION)
