"""Compares the arms of an ablation with a baseline, paired by seed and by table."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from factory.study.ablation.outcome import Outcome
from factory.study.evaluation.nonlinearity import split_names
from factory.study.scoring.metrics import LOWER_IS_BETTER, METRICS, Scores, margin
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
        "tables_below": int(np.sum(differences.mean(0) < 0)),
    }


def compare(
    outcomes: Mapping[str, Sequence[Outcome]],
    baseline: str,
    groups: Mapping[str, Sequence[RealTable]],
    nonlinear: Collection[str],
) -> list[dict[str, Any]]:
    """One result for each group of tables, task and condition.

    Args:
        outcomes: Each arm's, in order of seed.
        baseline: The label of the arm that the others are compared with.
        groups: The tables of each group, by its name.
        nonlinear: The names of the tables where trees beat a line. Each result is also given for them, and the rest.
    """

    def entries(task: str, condition: str, names: Sequence[str]) -> dict[str, dict[str, Any]]:
        return {
            label: _entry(seeds, None if label == baseline else outcomes[baseline], task, condition, names)
            for label, seeds in outcomes.items()
        }

    results = []
    for group, tables in groups.items():
        for task, names in names_by_task(tables).items():
            for condition in outcomes[baseline][0].scores:
                split = {
                    part: {"tables": members, "entries": entries(task, condition, members)}
                    for part, members in split_names(names, nonlinear).items()
                }
                place = {"group": group, "task": task, "condition": condition}
                results.append(place | {"entries": entries(task, condition, names), "split": split})
    return results


def _entry(
    ours: Sequence[Outcome], theirs: Sequence[Outcome] | None, task: str, condition: str, names: Sequence[str]
) -> dict[str, Any]:
    """One arm's figures on some tables. `theirs` is the baseline's outcomes, unless it is the baseline itself."""
    grids = _grids([outcome.scores[condition] for outcome in ours], task, names)
    baseline = _grids([outcome.scores[condition] for outcome in theirs], task, names) if theirs else None
    by_table = {
        name: {metric: grid[:, column].tolist() for metric, grid in grids.items()} for column, name in enumerate(names)
    }
    return (
        _summary(grids, baseline) | {"tables": by_table} | (_curve(ours, theirs, task, names) if ours[0].curve else {})
    )


def _curve(
    ours: Sequence[Outcome], theirs: Sequence[Outcome] | None, task: str, names: Sequence[str]
) -> dict[str, Any]:
    """Points are paired by their share of each run, where the rate has decayed equally, and not by their step."""

    def at(outcomes: Sequence[Outcome], position: int) -> Grids:
        return _grids([outcome.curve[position].scores for outcome in outcomes], task, names)

    points = [
        {"step": point.step} | _summary(at(ours, position), at(theirs, position) if theirs else None)
        for position, point in enumerate(ours[0].curve)
    ]
    goals = {metric: float(grid.mean()) for metric, grid in at(theirs or ours, -1).items()}
    return {"curve": points, "reaches_baseline_by": {m: _first_step(points, m, goal) for m, goal in goals.items()}}


def _first_step(points: Sequence[dict[str, Any]], metric: str, goal: float) -> int | None:
    sign = -1 if metric in LOWER_IS_BETTER else 1
    return next((point["step"] for point in points if sign * point["mean"][metric] >= sign * goal), None)


def _grids(by_seed: Sequence[Mapping[str, Scores]], task: str, names: Sequence[str]) -> Grids:
    return {metric: np.array([[seed[name][metric] for name in names] for seed in by_seed]) for metric in METRICS[task]}


def _summary(grids: Grids, baseline: Grids | None) -> dict[str, Any]:
    return {
        "mean": {metric: float(grid.mean()) for metric, grid in grids.items()},
        "by_seed": {metric: grid.mean(1).tolist() for metric, grid in grids.items()},
        "difference": baseline and {metric: paired(grid, baseline[metric]) for metric, grid in grids.items()},
    }
