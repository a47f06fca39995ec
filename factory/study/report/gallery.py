"""Single episodes in pictures."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from factory.prior.streams import keyed_rng
from factory.study.report.drawing import cells_path, dots_path
from factory.study.sampling import at_most
from manifests import Episode, Release

EPISODES = 6
DOTS = 400
COLUMNS = 200
MASK_SHAPE = (64, 64)
COLOURS = 10
LEVELS = 5  # of a regression target


class Portrait(NamedTuple):
    episode: Episode
    by_target: dict[str, str]  # SVG paths by CSS class
    by_split: dict[str, str]
    missing: str
    support_share: float


def gallery(release: Release, seed: int) -> list[Portrait]:
    """Evenly spaced episodes, so that a curriculum shows from start to end and nothing is picked for its looks."""
    indices = np.unique(np.linspace(0, len(release) - 1, EPISODES).astype(int)).tolist()
    return [portrait(release[index], keyed_rng(seed, "gallery", index)) for index in indices]


def portrait(episode: Episode, rng: np.random.Generator) -> Portrait:
    n_rows, n_features = episode.x.shape
    rows = np.sort(at_most(np.arange(n_rows), DOTS, rng))
    support = rows < episode.n_support
    points = _principal_plane(episode.x[np.ix_(rows, at_most(np.arange(n_features), COLUMNS, rng))])
    y = episode.y[rows]
    if episode.n_classes:
        styles = np.char.add("c", (y % COLOURS).astype(str))
    else:
        styles = np.char.add("level", (np.searchsorted(np.sort(y), y) * LEVELS // len(y)).astype(str))
    steps = [-(-size // most) for size, most in zip(episode.x.shape, MASK_SHAPE, strict=True)]
    return Portrait(
        episode=episode,
        by_target=_dots_by(styles, points),
        by_split=_dots_by(np.where(support, "support", "query"), points),
        missing=cells_path(episode.missing[:: steps[0], :: steps[1]]),
        support_share=episode.n_support / n_rows,
    )


def _principal_plane(x: NDArray[np.float32]) -> NDArray[np.float64]:
    """The rows on the first two principal components, scaled to the box. Outliers rest on its edge."""
    scaled = (x - x.mean(axis=0, dtype=float)) / x.std(axis=0, dtype=float).clip(1e-12)
    left, sizes, _ = np.linalg.svd(np.pad(scaled, ((0, 0), (0, 1))), full_matrices=False)  # one column has a plane too
    points = (left * sizes)[:, :2]
    low, high = np.quantile(points, [0.01, 0.99], axis=0)
    return (50 + 80 * (points - (low + high) / 2) / (high - low).clip(1e-6)).clip(3, 97)


def _dots_by(styles: NDArray[Any], points: NDArray[np.float64]) -> dict[str, str]:
    """The commonest style first, so that it hides no other."""
    names, counts = np.unique(styles, return_counts=True)
    return {str(name): dots_path(*points[styles == name].T) for name in names[np.argsort(-counts, kind="stable")]}
