"""Compares the arms of an ablation with a baseline, paired by seed and by table."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from factory.study.ablation.ablate import Outcome
from factory.study.scoring.metrics import METRICS, margin
from factory.study.scoring.subsets import names_by_task
from factory.study.tables import RealTable

Grids = dict[str, NDArray[np.float64]]  # for each metric, [seeds, tables]


def interval(differences: NDArray[np.float64]) -> list[float] | None:
    """Student's 95% interval for their mean. One value gives none."""
    mean, half = float(differences.mean()), margin(differences)
    return None if half is None else [mean - half, mean + half]


def paired(ours: NDArray[np.float64], theirs: NDArray[np.float64]) -> dict[str, Any]:
    """The difference between two sets of scores [seeds, tables]."""
    differences = ours - theirs
    return {
        "mean": float(differences.mean()),
        "over_seeds": interval(differences.mean(1)),
        "over_tables": interval(differences.mean(0)),
        "tables_above": int(np.sum(differences.mean(0) > 0)),
    }


def compare(
    outcomes: Mapping[str, Sequence[Outcome]], baseline: str, groups: Mapping[str, Sequence[RealTable]]
) -> list[dict[str, Any]]:
    """One result for each group of tables, task and condition."""
    results = []
    for group, tables in groups.items():
        for task, names in names_by_task(tables).items():
            for condition in outcomes[baseline][0].scores:
                grids = {label: _grids(seeds, condition, names, task) for label, seeds in outcomes.items()}
                entries = {
                    label: _summary(grid, None if label == baseline else grids[baseline], names)
                    for label, grid in grids.items()
                }
                results.append({"group": group, "task": task, "condition": condition, "entries": entries})
    return results


def _grids(outcomes: Sequence[Outcome], condition: str, names: Sequence[str], task: str) -> Grids:
    return {
        metric: np.array([[outcome.scores[condition][name][metric] for name in names] for outcome in outcomes])
        for metric in METRICS[task]
    }


def _summary(grids: Grids, baseline: Grids | None, names: Sequence[str]) -> dict[str, Any]:
    return {
        "mean": {metric: float(grid.mean()) for metric, grid in grids.items()},
        "by_seed": {metric: grid.mean(1).tolist() for metric, grid in grids.items()},
        "difference": baseline and {metric: paired(grid, baseline[metric]) for metric, grid in grids.items()},
        "tables": {
            name: {metric: grid[:, column].tolist() for metric, grid in grids.items()}
            for column, name in enumerate(names)
        },
    }
