"""Writes a release as the HDF5 dump that TFM-Playground and nanoTabPFN read."""

import os
import uuid
from itertools import islice
from pathlib import Path

import h5py
import numpy as np

from factory.build.driver import Progress, quiet
from factory.errors import FactoryError
from loaders.batch import Arrays
from loaders.scaling import clipped_and_standardised
from loaders.stacking import stack
from manifests import Release
from manifests.release import uniform_batch_sizes
from manifests.storage import local_path

# Chunks that hold only padding are never stored, which saves what compression would at a fraction of its time.
CHUNK_ROWS, CHUNK_FEATURES = 256, 8
MOST_CHUNKS = 6  # along one axis of a table: each costs a write of its own
# The two projects name the split differently, and each finds its own.
SPLIT_NAMES = ("train_test_split_index", "single_eval_pos")


def export_hdf5(
    release: Release,
    target: str | os.PathLike[str],
    *,
    batch_size: int | None = None,
    overwrite: bool = False,
    progress: Progress = quiet,
) -> None:
    """Write every episode in index order, scaled as in those projects' own dumps. The file appears whole or not at all.

    Args:
        release: It must hold one kind of task.
        target: The local file to write.
        batch_size: The size that the dump will be read at, which is refused unless it divides the block.
        overwrite: Replace `target` if it exists.
        progress: Is told how many episodes are written.
    """
    sizes = uniform_batch_sizes(release.block)
    if batch_size is not None and batch_size not in sizes:
        raise FactoryError(
            f"a dump loader splits a whole batch at one row, which a batch size of {batch_size} would get wrong with "
            f"blocks of {release.block}; these sizes work: {', '.join(map(str, sizes))}"
        )
    path = _free_path(target, overwrite)
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        # Without the chunk cache a full disk fails the write that meets it, and not the closing of the file.
        with h5py.File(partial, "w", rdcc_nbytes=0) as dump:
            _write_dump(dump, release, progress)
            dump["original_batch_size"] = [batch_size or release.block]
        partial.replace(path)
    except OSError as error:  # HDF5's own message runs to several lines, and names the partial file
        raise FactoryError(f"cannot write {path}: {os.strerror(error.errno) if error.errno else error}") from error
    finally:
        partial.unlink(missing_ok=True)


def _free_path(target: str | os.PathLike[str], overwrite: bool) -> Path:
    if "://" in os.fspath(target):
        raise FactoryError("a dump is written to a local file: export it, then upload it")
    path = local_path(os.fspath(target)).resolve()  # a link is written through, not replaced
    if not (folder := next(filter(Path.exists, path.parents))).is_dir():
        raise FactoryError(f"{folder} is a file, not a folder")
    if path.exists() and not path.is_file():
        raise FactoryError(f"{path} is a folder or a device: name a file, such as dump.h5")
    if path.exists() and not overwrite:
        raise FactoryError(f"{path} exists: name another file, or pass --overwrite")
    return path


def _write_dump(dump: h5py.File, release: Release, progress: Progress) -> None:
    n, group, first = len(release), release.group_size, release[0]
    chunk = (group, *map(_even_chunk, first.x.shape, (CHUNK_ROWS, CHUNK_FEATURES)))
    x = dump.create_dataset("X", (n, 0, 0), "f4", maxshape=(None,) * 3, chunks=chunk)
    y = dump.create_dataset("y", (n, 0), "f4", maxshape=(None,) * 2, chunks=chunk[:2])
    sizes = np.empty((4, n), np.int32)
    unread = iter(release)
    for start in range(0, n, group):
        episodes = list(islice(unread, group))
        if any(bool(episode.n_classes) != bool(first.n_classes) for episode in episodes):
            raise FactoryError(
                f"{release.uri} mixes classification and regression, but a dump holds one kind of task: "
                "build with --task classification or --task regression"
            )
        _write_tables(x, y, start, stack(episodes, clipped_and_standardised))
        sizes[:, start : start + group] = np.transpose([(*e.x.shape, e.n_support, e.n_classes) for e in episodes])
        progress("Exporting", start + len(episodes), n)
    rows, features, support, classes = sizes
    dump.update(num_datapoints=rows, num_features=features, **dict.fromkeys(SPLIT_NAMES, support))
    dump["problem_type"] = "classification" if first.n_classes else "regression"
    dump["max_num_classes"] = [classes.max()]
    dump.attrs.update(release=release.name, digest=release.digest, batch_sizes=uniform_batch_sizes(release.block))
    if not first.n_classes:
        _repeat_targets(y, rows[::group].tolist(), group)


def _even_chunk(size: int, usual: int) -> int:
    """A chunk length that wastes nothing if every table has this size: near `usual`, or more for a large table."""
    return -(-size // min(-(-size // usual), MOST_CHUNKS))


def _write_tables(x: h5py.Dataset, y: h5py.Dataset, start: int, group: Arrays) -> None:
    count, rows, features = group["x"].shape
    if rows > x.shape[1] or features > x.shape[2]:
        x.resize((len(x), max(rows, x.shape[1]), max(features, x.shape[2])))
        y.resize(x.shape[:2])
    x[start : start + count, :rows, :features] = group["x"]
    y[start : start + count, :rows] = group["y"].astype(np.float32)


def _repeat_targets(y: h5py.Dataset, group_rows: list[int], group: int) -> None:
    """TFM-Playground fits its regression buckets to whole rows of `y`, where padding with zeros would skew them."""
    width = y.shape[1]
    for start, rows in zip(range(0, len(y), group), group_rows, strict=True):
        if rows < width:
            y[start : start + group, rows:] = y[start : start + group, :rows][:, np.arange(width - rows) % rows]
