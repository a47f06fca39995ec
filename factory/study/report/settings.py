"""What the recipes ask for, and what the episodes drew (ω) along each release."""

import json
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from factory.study.report.drawing import Line, line_path
from factory.study.sampling import dotted_items
from manifests import Release

SHARDS = 24
BINS = 8
EPISODES_PER_BIN = 50
STAGES = ("realism", "shift")

Omegas = Mapping[int, Mapping[str, Any]]  # by episode index, in order


class Trend(NamedTuple):
    name: str
    low: float
    high: float
    lines: list[Line]


def recipe_rows(recipes: Sequence[Mapping[str, Any]]) -> dict[str, list[str]]:
    """Each dotted key, with its value in every recipe."""
    flat = [dict(dotted_items(recipe)) for recipe in recipes]
    keys = dict.fromkeys(key for recipe in flat for key in recipe)
    return {key: [json.dumps(own[key], ensure_ascii=False) if key in own else "–" for own in flat] for key in keys}


def curriculum_length(release: Release) -> int:
    """The episodes over which ω changes: all of them, unless a curriculum ends sooner."""
    return release.ramp or len(release)


def sample_omegas(release: Release, stop: int) -> Omegas:
    """From the manifests of shards spread over the episodes before `stop`, so that no array is read."""
    numbers = np.unique(np.linspace(0, release.shard_of(stop - 1), SHARDS).round().astype(int)).tolist()
    return {index: omega for number in numbers for index, omega in release.omegas(number).items() if index < stop}


def family_mix(omegas: Omegas) -> dict[str, float]:
    counts = Counter(omega.get("scm", {}).get("family", "unknown") for omega in omegas.values())
    return {family: count / len(omegas) for family, count in counts.most_common()}


def module_shares(omegas: Omegas) -> dict[str, NDArray[np.float64]]:
    """The share of episodes in which each module fired, stretch by stretch."""
    fired = [{f"{stage}.{module}" for stage in STAGES for module in omega.get(stage, ())} for omega in omegas.values()]
    return {name: _along(omegas, [name in own for own in fired]) for name in sorted(set().union(*fired))}


def setting_means(omegas: Omegas) -> dict[str, NDArray[np.float64]]:
    """The mean of each numeric setting, stretch by stretch, over the episodes that have it."""
    drawn: dict[str, NDArray[np.float64]] = defaultdict(lambda: np.full(len(omegas), np.nan))
    for position, omega in enumerate(omegas.values()):
        for name, value in dotted_items(omega):
            if isinstance(value, int | float):
                drawn[name][position] = value
    return {name: _along(omegas, values) for name, values in sorted(drawn.items())}


def trends(curves: Sequence[tuple[str, str, Mapping[str, NDArray[np.float64]]]]) -> list[Trend]:
    """One small chart per name, on a scale that includes zero, from each release's label, style and curves."""
    drawn = []
    for name in sorted({name for _, _, own in curves for name in own}):
        present = [(label, style, own[name]) for label, style, own in curves if name in own]
        values = np.concatenate([[0], *(curve for _, _, curve in present)])
        low, high = float(np.nanmin(values)), float(np.nanmax(values))
        lines = [
            Line(label, style, line_path(np.linspace(0, 100, len(curve)), 100 * (curve - low) / (high - low or 1)))
            for label, style, curve in present
        ]
        drawn.append(Trend(name, low, high, lines))
    return drawn


def _along(omegas: Omegas, values: Sequence[float] | NDArray[np.float64]) -> NDArray[np.float64]:
    """Means over equal stretches of the indices; NaN for a stretch with no value."""
    indices, numbers = np.array(list(omegas)), np.asarray(values, dtype=float)
    count = min(BINS, max(2, len(omegas) // EPISODES_PER_BIN))
    known = ~np.isnan(numbers)
    bins = (indices * count // (indices[-1] + 1))[known]
    with np.errstate(invalid="ignore"):
        return np.bincount(bins, numbers[known], count) / np.bincount(bins, minlength=count)
