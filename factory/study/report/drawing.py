"""Turns numbers into SVG paths. Every drawing has a box of 100 by 100, and the page stretches it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray


class Axis(NamedTuple):
    title: str
    ticks: Sequence[float]  # evenly spaced as drawn, from one end of the axis to the other
    log: bool = False

    def place(self, values: ArrayLike) -> NDArray[np.float64]:
        low, high, values = self.ticks[0], self.ticks[-1], np.asarray(values, dtype=float)
        if self.log:
            low, high, values = np.log(low), np.log(high), np.log(values.clip(low / 10))
        return (100 * (values - low) / (high - low)).clip(-100, 200)


class Line(NamedTuple):
    label: str
    style: str  # a CSS class
    path: str


class Chart(NamedTuple):
    title: str
    caption: str
    x: Axis
    y: Axis
    lines: list[Line]


def line_path(x: ArrayLike, y: ArrayLike) -> str:
    """A line through the points, leaving out those with no value. A lone point shows as a dot."""
    points = _points(x, y)
    return f"M{points[0]}L{' '.join(points)}" if points else ""


def dots_path(x: ArrayLike, y: ArrayLike) -> str:
    """Strokes of no length, which round caps turn into dots."""
    return "".join(f"M{point}h0" for point in _points(x, y))


def cells_path(mask: NDArray[np.bool_]) -> str:
    """The true cells of a grid, as an area to fill."""
    height, width = 100 / np.array(mask.shape)
    return "".join(
        f"M{column * width:.1f},{row * height:.1f}h{width:.1f}v{height:.1f}h-{width:.1f}z"
        for row, column in np.argwhere(mask)
    )


def _points(x: ArrayLike, y: ArrayLike) -> list[str]:
    points = np.column_stack([x, y])
    return [f"{x:.1f},{100 - y:.1f}" for x, y in points[np.isfinite(points).all(axis=1)].tolist()]
