"""The charts that lay releases over real tables: the paper's Figure 2, and difficulty."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from factory.study.alignment.structure import Structure
from factory.study.difficulty import TaskDifficulty, scores
from factory.study.report.drawing import Axis, Chart, Line, line_path

SHARES = (0, 0.25, 0.5, 0.75, 1)
_GRID = np.linspace(0, 1, 41)
_VALUE_EDGES = np.linspace(-4.1, 4.1, 42)
_CORRELATION_EDGES = np.linspace(-1.025, 1.025, 42)


class Series(NamedTuple):
    label: str
    style: str
    structures: Sequence[Structure]
    tasks: Sequence[TaskDifficulty]


def structure_charts(all_series: Sequence[Series]) -> list[Chart]:
    def lines(x: Axis, y: Axis, at: NDArray[np.float64], curve: Callable[[Structure], NDArray | None]) -> list[Line]:
        """A line is the mean of its tables' curves, so a large table counts no more than a small one."""
        drawn = []
        for series in all_series:
            if curves := [found for found in map(curve, series.structures) if found is not None]:
                drawn.append(Line(series.label, series.style, line_path(x.place(at), y.place(np.mean(curves, axis=0)))))
        return drawn

    panels = [
        (
            "Marginals",
            "Cells standardised within their column. Skewed columns move the peak left of zero.",
            Axis("standard deviations", (-4, -2, 0, 2, 4)),
            Axis("density", (0, 0.2, 0.4, 0.6, 0.8)),
            _centres(_VALUE_EDGES),
            lambda table: _density(table.values, _VALUE_EDGES),
        ),
        (
            "Eigenvalue spectra",
            "Of the correlation matrix. Independent columns stay near 1; redundant ones fall steeply.",
            Axis("rank, as a share of the columns", SHARES),
            Axis("eigenvalue", (0.04, 0.2, 1, 5, 25), log=True),
            _GRID,
            _decay,
        ),
        (
            "Pairwise correlations",
            "Pearson's r over all pairs of columns. Weight away from zero means related features.",
            Axis("correlation", (-1, -0.5, 0, 0.5, 1)),
            Axis("density", (0.01, 0.1, 1, 10), log=True),
            _centres(_CORRELATION_EDGES),
            lambda table: _density(table.correlations, _CORRELATION_EDGES),
        ),
    ]
    return [Chart(title, caption, x, y, lines(x, y, at, curve)) for title, caption, x, y, at, curve in panels]


def difficulty_charts(all_series: Sequence[Series]) -> list[Chart]:
    """One chart for each kind of task that a release holds."""
    charts = []
    x = Axis("share of tasks, hardest first", SHARES)
    for regression, title, y in [
        (False, "Classification", Axis("ROC-AUC", (0.4, 0.6, 0.8, 1))),
        (True, "Regression", Axis("R²", (-0.5, 0, 0.5, 1))),
    ]:
        lines = [
            Line(series.label, series.style, line_path(x.place(_GRID), y.place(np.quantile(found, _GRID))))
            for series in all_series
            if (found := scores(series.tasks, regression=regression))
        ]
        if any(line.style != "real" for line in lines):
            charts.append(Chart(title, "A line above the real tables' is a prior of easier tasks.", x, y, lines))
    return charts


def _centres(edges: NDArray[np.float64]) -> NDArray[np.float64]:
    return (edges[1:] + edges[:-1]) / 2


def _density(values: NDArray[np.float32], edges: NDArray[np.float64]) -> NDArray[np.float64] | None:
    return np.histogram(values, edges)[0] / len(values) / np.diff(edges) if len(values) else None


def _decay(table: Structure) -> NDArray[np.float64] | None:
    width = len(table.spectrum)
    return np.interp(_GRID, np.linspace(0, 1, width), table.spectrum * width) if width > 1 else None
