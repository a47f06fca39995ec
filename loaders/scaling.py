"""Scales an episode as each trainer's own prior does, but with statistics of the support rows alone."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import compress
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from manifests import Episode

Columns: TypeAlias = NDArray[np.float64]  # [rows, features]; the squares of float32 values can overflow float32
Scaling: TypeAlias = Callable[[Episode], Episode]

OUTLIER_DEVIATIONS = 4.0
LEAST_DEVIATION = 1e-6
Z_LIMIT = 100.0
# ω records no clip for these, in any version. They are whole generators, so no module follows them.
TABICL_BASELINES = ("tabicl-v1", "tabicl-v2")


def clipped_and_standardised(episode: Episode) -> Episode:
    """TabICL's scaling of every column, and of the target too if it is a regression."""

    def scale(raw: Episode) -> Episode:
        return _with_scaled(raw, lambda values, n_support: _standardise(_clip(values, n_support), n_support))

    def scale_codes(clipped: Episode) -> Episode:
        x, codes = clipped.x.copy(), np.array(clipped.column_types) == "nominal"  # these are clipped, but still whole
        x[:, codes] = _standardise(x[:, codes].astype(np.float64), clipped.n_support, zero_if_flat=True)
        return replace(clipped, x=x)

    return _clipped_once(episode, scale, scale_codes)


def scaled_for_tabicl(episode: Episode) -> Episode:
    """Its prior also removes the columns that have one value."""
    return _without_flat_columns(clipped_and_standardised(episode))


def scaled_for_nanotabicl(episode: Episode) -> Episode:
    """Its model divides by the support's deviation again, so a column that is flat there must be zero throughout."""

    def standardise(values: Columns, n_support: int) -> Columns:
        return _standardise(values, n_support, least=0, zero_if_flat=True)

    def scale(values: Columns, n_support: int) -> Columns:
        return standardise(_clip(values, n_support, ddof=0, least=0), n_support)

    return _clipped_once(episode, partial(_with_scaled, scale=scale), partial(_with_scaled, scale=standardise))


def scaled_for_kumo(episode: Episode) -> Episode:
    """Missing cells are NaN and count for nothing. Flat columns go, and the target is not bounded."""
    episode = _without_flat_columns(replace(episode, x=np.where(episode.missing, np.float32("nan"), episode.x)))
    n_support, y = episode.n_support, episode.y
    observed = np.nan_to_num(episode.x[:n_support]).astype(np.float64)
    mean, deviation = _moments(observed, ~episode.missing[:n_support], ddof=0)
    x = ((episode.x - mean) / (deviation + LEAST_DEVIATION)).clip(-Z_LIMIT, Z_LIMIT).astype(np.float32)
    if not episode.n_classes:
        mean, deviation = _moments(y[:n_support, None].astype(np.float64), ddof=0)
        y = ((y - mean) / np.where(deviation < 1e-8, 1, deviation)).astype(np.float32)
    return replace(episode, x=x, y=y)


def _clipped_once(episode: Episode, for_raw: Scaling, for_clipped: Scaling) -> Episode:
    """A second clip would cut tails shorter, so what the generator has clipped gets a scaling of its own."""
    columns, target = _already_clipped(episode)
    if not columns.any() and not target:
        return for_raw(episode)
    clipped = for_clipped(episode)
    if columns.all() and target:
        return clipped
    raw = for_raw(episode)
    return replace(episode, x=np.where(columns, clipped.x, raw.x), y=clipped.y if target else raw.y)


def _already_clipped(episode: Episode) -> tuple[NDArray[np.bool_], bool]:
    """Which columns are still as the generator clipped and standardised them, and whether the target is."""
    columns = np.zeros(episode.x.shape[1], np.bool_)
    if not any(f'"{word}"' in episode.omega_json for word in ("clipped_at", *TABICL_BASELINES)):
        return columns, False  # without the cost of parsing ω
    omega = episode.omega
    scm = omega.get("scm", {})
    if scm.get("family") not in TABICL_BASELINES and scm.get("clipped_at", np.inf) > OUTLIER_DEVIATIONS:
        return columns, False
    modules = [module for group in ("realism", "shift") for module in omega.get(group, {}).values()]
    changed = [*omega.get("refilled", []), *(column for module in modules for column in module.get("columns", []))]
    return ~np.isin(np.arange(len(columns)), changed), not modules  # ω does not say which modules changed the target


def _with_scaled(episode: Episode, scale: Callable[[Columns, int], Columns]) -> Episode:
    def scaled(columns: NDArray[np.float32]) -> NDArray[np.float32]:
        return scale(columns.astype(np.float64), episode.n_support).astype(np.float32)

    return replace(episode, x=scaled(episode.x), y=episode.y if episode.n_classes else scaled(episode.y[:, None])[:, 0])


def _without_flat_columns(episode: Episode) -> Episode:
    """A NaN beside a value makes a column vary. If no column varies in the support, all stay."""
    support = episode.x[: episode.n_support]
    varies = (support != support[0]).any(0) & ~np.isnan(support).all(0)
    if varies.all() or not varies.any():
        return episode
    types, imputation = (tuple(compress(names, varies)) for names in (episode.column_types, episode.imputation))
    x, missing = episode.x[:, varies], episode.missing[:, varies]
    return replace(episode, x=x, missing=missing, column_types=types, imputation=imputation)


def _clip(values: Columns, n_support: int, ddof: int = 1, least: float = LEAST_DEVIATION) -> Columns:
    """In place. Outliers inflate the first deviation, so the bounds come from the rows inside it."""
    support = values[:n_support]
    mean, deviation = _moments(support)
    inliers = np.abs(support - mean) <= OUTLIER_DEVIATIONS * np.maximum(deviation, least)
    mean, deviation = _moments(support, inliers, ddof)
    reach = OUTLIER_DEVIATIONS * np.maximum(deviation, least)
    return values.clip(mean - reach, mean + reach, out=values)


def _standardise(
    values: Columns, n_support: int, least: float = LEAST_DEVIATION, zero_if_flat: bool = False
) -> Columns:
    """In place, and bounded."""
    support = values[:n_support]
    mean, deviation = _moments(support)
    is_zeroed = zero_if_flat and (support == support[0]).all(0)
    values -= mean
    values /= np.where(is_zeroed, np.inf, np.maximum(deviation, least))
    return values.clip(-Z_LIMIT, Z_LIMIT, out=values)


def _moments(rows: Columns, counted: NDArray[np.bool_] | None = None, ddof: int = 1) -> tuple[NDArray[Any], ...]:
    """Each column's mean and standard deviation, over the cells that are counted."""
    count = len(rows) if counted is None else np.maximum(counted.sum(0), 1)
    mean = (rows if counted is None else rows * counted).sum(0) / count
    centred = rows - mean if counted is None else (rows - mean) * counted
    return mean, np.sqrt(np.einsum("rf,rf->f", centred, centred) / np.maximum(count - ddof, 1))
