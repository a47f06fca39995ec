"""Times real builds, and the `factory` command."""

import contextlib
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from factory.build import build_release
from factory.recipes import Recipe

SHAPES = {
    "default": (),
    "small": ("shape.rows=150", "shape.features=5"),
    "long": ("shape.rows=60000", "shape.features=100"),
    "wide": ("shape.rows=1000", "shape.features=500"),
}
WARM_UP = 0.2  # of a build: it takes the workers' start and their imports


def as_options(shape: str) -> list[str]:
    return [f"--set={setting}" for setting in SHAPES[shape]]


@contextlib.contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="factory-benchmark-") as folder:
        yield Path(folder)


class Pace(NamedTuple):
    seconds: float  # an episode, from the end of the warm-up to the last shard stored
    overhead: float  # the seconds that starting, publishing and stopping add


def time_build(recipe: Recipe, n: int, seed: int, workers: int = 1, **options: Any) -> Pace:
    marks: list[tuple[float, int]] = []
    with scratch() as folder:
        summary = build_release(
            recipe, n, folder, seed, workers=workers, **options,
            progress=lambda _, done, __: marks.append((time.perf_counter(), done)),
        )  # fmt: skip
    (start, done), (end, _) = next(mark for mark in marks if mark[1] >= WARM_UP * n), marks[-1]
    # The other workers' shards may be all but finished when the clock starts, so they do not count.
    seconds = (end - start) / (n - done - (workers - 1) * summary.manifest.shard_size)
    return Pace(seconds, summary.seconds - n * seconds)


class Usage(NamedTuple):
    seconds: float
    driver_mb: float
    worker_mb: float


def run_command(*arguments: object, **environment: str) -> Usage:
    """The wall time of `factory ARGUMENTS`, and the peak resident memory of it and of its largest worker."""
    command = [str(Path(sys.executable).with_name("factory")), *map(str, arguments)]
    start, peaks = time.perf_counter(), [0, 0]
    process = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, env=os.environ | environment)
    while True:
        try:
            _, errors = process.communicate(timeout=0.1)
            break
        except subprocess.TimeoutExpired:
            with contextlib.suppress(psutil.Error):
                peaks[0] = max(peaks[0], process.memory_info().rss)
                peaks[1] = max([peaks[1], *(child.memory_info().rss for child in process.children())])
    assert process.returncode == 0, errors.decode()
    return Usage(time.perf_counter() - start, peaks[0] / 1e6, peaks[1] / 1e6)
