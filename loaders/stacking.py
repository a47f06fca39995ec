"""Stacks episodes into the arrays of batches.

A call to NumPy costs as much as copying a small table. So each run of episodes with one shape, usually a block,
is decoded and scaled at once, and its batches are slices of the result.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import Any, TypeAlias

import numpy as np

from loaders.batch import Arrays
from loaders.sources import AnyEpisode
from manifests import Episode
from manifests.episode import COLUMN_TYPES
from manifests.groups import StoredEpisode, decode_tables, type_codes

# Changes, in place, a run of episodes that share their rows, split and kind of task. It is also given each one's ω.
Transform: TypeAlias = Callable[[Arrays, list[str]], None]

_TYPE_CODES = {name: code for code, name in enumerate(COLUMN_TYPES)}
_COUNTS = ("n_rows", "n_features", "n_support", "n_classes", "index", "source")


def stack(episodes: Sequence[AnyEpisode], transform: Transform | None = None, nan: bool = False) -> Arrays:
    """One batch of these episodes."""
    [batch] = stack_batches(episodes, [0] * len(episodes), [len(episodes)], transform, nan)
    return batch


def stack_batches(
    episodes: Sequence[AnyEpisode], sources: Sequence[int], sizes: Sequence[int], transform: Transform | None, nan: bool
) -> list[Arrays]:
    """Consecutive batches of these sizes. No two of them share a cell."""
    runs, batches = _runs(episodes, sources, transform, nan), []
    run: Arrays = {}
    start = length = 0
    for needed in sizes:
        parts = []
        while needed:
            if start == length:
                run = next(runs)
                start, length = 0, len(run["index"])
            taken = slice(start, min(start + needed, length))
            parts.append({name: array[taken] for name, array in run.items()})
            start, needed = taken.stop, needed - (taken.stop - start)
        is_too_wide = transform and parts[0]["x"].shape[2] > max(parts[0]["n_features"].tolist())  # it removed columns
        batches.append(_padded(parts) if len(parts) > 1 or is_too_wide else parts[0])
    return batches


def _runs(
    episodes: Sequence[AnyEpisode], sources: Sequence[int], transform: Transform | None, nan: bool
) -> Iterator[Arrays]:
    """The arrays of each run of episodes that share their shape, split and kind of task."""
    start = 0
    for (rows, features, n_support, _, is_stored), equal in groupby(map(_form, episodes)):
        size = len(list(equal))
        run: Any = episodes[start : start + size]
        arrays = _stored_tables(run) if is_stored else _decoded_tables(run)
        counts = np.empty((len(_COUNTS), size), np.int64)
        counts[0], counts[1], counts[2] = rows, features, n_support
        counts[3], counts[4] = [episode.n_classes for episode in run], [episode.index for episode in run]
        counts[5] = sources[start : start + size]
        arrays.update(zip(_COUNTS, counts, strict=True))
        if transform:
            transform(arrays, [episode.omega_json for episode in run])
        if nan:
            np.putmask(arrays["x"], arrays["missing"], np.nan)
        yield arrays
        start += size


def _form(episode: AnyEpisode) -> tuple[Any, ...]:
    if isinstance(episode, StoredEpisode):
        return episode.rows, episode.features, episode.n_support, episode.n_classes > 0, True
    return *episode.x.shape, episode.n_support, episode.n_classes > 0, False


def _stored_tables(run: Sequence[StoredEpisode]) -> Arrays:
    x, y, missing = decode_tables(run)
    return {"x": x, "y": y, "missing": missing, "column_types": type_codes(run)}


def _decoded_tables(run: Sequence[Episode]) -> Arrays:
    return {
        "x": np.array([episode.x for episode in run], np.float32),
        "y": np.array([episode.y for episode in run], np.int64 if run[0].n_classes else np.float32),
        "missing": np.array([episode.missing for episode in run], np.bool_),
        "column_types": np.array([[_TYPE_CODES[name] for name in episode.column_types] for episode in run], np.int64),
    }


def _padded(parts: list[Arrays]) -> Arrays:
    """The parts end to end, with as many rows and features as the largest episode has."""
    counts = {name: np.concatenate([part[name] for part in parts]) for name in _COUNTS}
    size, rows, features = len(counts["index"]), max(counts["n_rows"].tolist()), max(counts["n_features"].tolist())
    x, missing = np.zeros((size, rows, features), np.float32), np.zeros((size, rows, features), np.bool_)
    y = np.zeros((size, rows), np.int64 if all(counts["n_classes"].tolist()) else np.float32)
    column_types = np.full((size, features), -1, np.int64)
    start = 0
    for part in parts:
        count, height, width = part["x"].shape
        slots, width = slice(start, start + count), min(width, features)
        x[slots, :height, :width] = part["x"][:, :, :width]
        y[slots, :height] = part["y"]
        missing[slots, :height, :width] = part["missing"][:, :, :width]
        column_types[slots, :width] = part["column_types"][:, :width]
        start += count
    tables: Arrays = {"x": x, "y": y, "missing": missing, "column_types": column_types}
    return tables | counts
