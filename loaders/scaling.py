"""Scales episodes as each trainer's own prior does, but with statistics of the support rows alone.

Each public function is a `Transform`. A column's result never depends on what it was stacked with.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from pydantic_core import from_json

from loaders.batch import Arrays
from manifests.episode import COLUMN_TYPES

Columns: TypeAlias = NDArray[np.float64]  # [columns, rows]; the squares of float32 values can overflow float32
Mask: TypeAlias = NDArray[np.bool_]
Scale: TypeAlias = Callable[[Columns, int], Columns]  # takes the support's size, and may work in place

OUTLIER_DEVIATIONS = 4.0
LEAST_DEVIATION = 1e-6
Z_LIMIT = 100.0
# ω records no clip for these, in any version. They are whole generators, so no module follows them.
TABICL_BASELINES = ("tabicl-v1", "tabicl-v2")
_CELLS_AT_ONCE = 1 << 16  # so that the passes over them stay in the CPU's cache


def clipped_and_standardised(run: Arrays, omegas: list[str]) -> None:
    """TabICL's scaling of every column, and of the target too if it is a regression."""
    columns, targets = _already_clipped(run, omegas)
    _scale(run, ~columns, ~targets, lambda values, n_support: _standardise(_clip(values, n_support), n_support))
    codes = columns & (run["column_types"] == COLUMN_TYPES.index("nominal"))  # these are clipped, but still whole
    _scale(run, codes, None, partial(_standardise, zero_if_flat=True))


def scaled_for_tabicl(run: Arrays, omegas: list[str]) -> None:
    """Its prior also removes the columns that have one value."""
    clipped_and_standardised(run, omegas)
    _remove_flat_columns(run)


def scaled_for_nanotabicl(run: Arrays, omegas: list[str]) -> None:
    """Its model divides by the support's deviation again, so a column that is flat there must be zero throughout."""
    standardise = partial(_standardise, least=0, zero_if_flat=True)

    def clip_and_standardise(values: Columns, n_support: int) -> Columns:
        return standardise(_clip(values, n_support, ddof=0, least=0), n_support)

    columns, targets = _already_clipped(run, omegas)
    _scale(run, ~columns, ~targets, clip_and_standardise)
    _scale(run, columns, targets, standardise)


def scaled_for_kumo(run: Arrays, omegas: list[str]) -> None:
    """Missing cells are NaN and count for nothing. Flat columns go, and the target is not bounded."""

    def scale_column(values: Columns, n_support: int) -> Columns:
        support = values[:, :n_support]
        observed = ~np.isnan(support)
        mean, deviation = _moments(np.where(observed, support, 0), observed, ddof=0)
        values -= mean
        values /= deviation + LEAST_DEVIATION
        return values.clip(-Z_LIMIT, Z_LIMIT, out=values)

    def scale_target(values: Columns, n_support: int) -> Columns:
        mean, deviation = _moments(values[:, :n_support], ddof=0)
        return (values - mean) / np.where(deviation < 1e-8, 1, deviation)

    np.putmask(run["x"], run["missing"], np.nan)
    _remove_flat_columns(run)
    _scale(run, run["column_types"] >= 0, None, scale_column)
    _scale(run, None, np.ones(len(omegas), np.bool_), scale_target)


def _already_clipped(run: Arrays, omegas: list[str]) -> tuple[Mask, Mask]:
    """Which columns, and which targets, are still as the generator clipped and standardised them.

    A second clip would cut their tails shorter.
    """
    columns, targets = np.zeros(run["column_types"].shape, np.bool_), np.zeros(len(omegas), np.bool_)
    for slot, text in enumerate(omegas):
        if '"clipped_at"' not in text and '"tabicl-' not in text:
            continue  # without the cost of parsing ω
        omega = from_json(text)
        scm = omega.get("scm", {})
        if scm.get("family") not in TABICL_BASELINES and scm.get("clipped_at", np.inf) > OUTLIER_DEVIATIONS:
            continue
        modules = [module for group in ("realism", "shift") for module in omega.get(group, {}).values()]
        changed = {*omega.get("refilled", []), *(column for module in modules for column in module.get("columns", []))}
        columns[slot] = [column not in changed for column in range(len(columns[slot]))]
        targets[slot] = not modules  # ω does not say which modules changed the target
    return columns, targets


def _scale(run: Arrays, columns: Mask | None, targets: Mask | None, scale: Scale) -> None:
    """Scale the chosen columns [episodes, features], and the chosen targets [episodes] if they are not classes."""
    n_support = int(run["n_support"][0])
    if columns is not None:
        _scale_columns(run["x"], columns, scale, n_support)
    if targets is not None and not run["n_classes"][0]:
        _scale_columns(run["y"][:, :, None], targets[:, None], scale, n_support)


def _scale_columns(tables: NDArray[np.float32], chosen: Mask, scale: Scale, n_support: int) -> None:
    (slots, features), step = chosen.nonzero(), max(1, _CELLS_AT_ONCE // tables.shape[1])
    for start in range(0, len(slots), step):
        some = slots[start : start + step], slice(None), features[start : start + step]
        tables[some] = scale(tables[some].astype(np.float64, order="C"), n_support).astype(np.float32)


def _remove_flat_columns(run: Arrays) -> None:
    """A NaN beside a value makes a column vary. If no column of a table varies in the support, all stay."""
    support = np.ascontiguousarray(run["x"][:, : run["n_support"][0]].transpose(0, 2, 1))
    varies = (support != support[:, :, :1]).any(2) & ~np.isnan(support).all(2)
    for slot in np.flatnonzero(varies.any(1) & ~varies.all(1)):
        kept = np.flatnonzero(varies[slot])
        run["n_features"][slot] = len(kept)
        for name, padding in (("x", 0), ("missing", False), ("column_types", -1)):
            table = run[name][slot]
            table[..., : len(kept)], table[..., len(kept) :] = table[..., kept], padding


def _clip(values: Columns, n_support: int, ddof: int = 1, least: float = LEAST_DEVIATION) -> Columns:
    """In place. Outliers inflate the first deviation, so the bounds come from the rows inside it."""
    support = values[:, :n_support]
    mean, deviation = _moments(support)
    inliers = np.abs(support - mean) <= OUTLIER_DEVIATIONS * np.maximum(deviation, least)
    mean, deviation = _moments(support, inliers, ddof)
    reach = OUTLIER_DEVIATIONS * np.maximum(deviation, least)
    return values.clip(mean - reach, mean + reach, out=values)


def _standardise(
    values: Columns, n_support: int, least: float = LEAST_DEVIATION, zero_if_flat: bool = False
) -> Columns:
    """In place, and bounded."""
    support = values[:, :n_support]
    mean, deviation = _moments(support)
    is_zeroed = zero_if_flat and (support == support[:, :1]).all(1, keepdims=True)
    values -= mean
    values /= np.where(is_zeroed, np.inf, np.maximum(deviation, least))
    return values.clip(-Z_LIMIT, Z_LIMIT, out=values)


def _moments(values: Columns, counted: Mask | None = None, ddof: int = 1) -> tuple[NDArray[Any], NDArray[Any]]:
    """Each column's mean and standard deviation, as [columns, 1], over the cells that are counted."""
    weights = None if counted is None else counted.astype(np.float64)
    count = values.shape[1] if weights is None else np.maximum(weights.sum(1, keepdims=True), 1)
    mean = (values if weights is None else values * weights).sum(1, keepdims=True) / count
    centred = values - mean
    if weights is not None:
        centred *= weights
    return mean, np.sqrt(np.einsum("cr,cr->c", centred, centred)[:, None] / np.maximum(count - ddof, 1))
