"""Times real builds, and the `factory` command."""

import contextlib
import math
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import click
import psutil

from factory.build import build_release
from factory.build.layout import choose_layout
from factory.recipes import Recipe

SHAPES = {
    "default": (),
    "small": ("shape.rows=150", "shape.features=5"),
    "long": ("shape.rows=60000", "shape.features=100"),
    "wide": ("shape.rows=1000", "shape.features=500"),
}
WARM_UP = 0.2  # of a build: it takes the workers' start and their imports

seed_option = click.option("--seed", default=86_413, help="Of the first turn. Nothing was tuned on the default.")
cpu_option = click.option("--cpu", is_flag=True, help="Compare with peers by CPU time, as a busy machine needs.")


def as_options(shape: str) -> list[str]:
    return [f"--set={setting}" for setting in SHAPES[shape]]


@contextlib.contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="factory-benchmark-") as folder:
        yield Path(folder)


def timed_episodes(recipe: Recipe, n: int) -> range:
    """The episodes that a one-worker build of `n` makes after its warm-up."""
    shard = choose_layout(recipe)[0]
    return range(math.ceil(WARM_UP * n / shard) * shard, n)


def time_build(recipe: Recipe, n: int, seed: int, workers: int = 1, cpu: bool = False, **options: Any) -> float:
    """The seconds per episode of a real build, from the end of its warm-up until a worker runs out of shards."""
    clock, marks = _CpuClock() if cpu else time.perf_counter, []
    with scratch() as folder:
        build_release(
            recipe, n, folder, seed, workers=workers, **options,
            progress=lambda _, done, __: marks.append((clock(), done)),
        )  # fmt: skip
    # Whole rounds of one shard per worker, so that as much work is under way at the end as at the start.
    rounds = [mark for mark in marks[: len(marks) - workers + 1] if mark[1] >= WARM_UP * n][::workers]
    (start, before), (end, after) = rounds[0], rounds[-1]
    return (end - start) / (after - before)


class _CpuClock:
    """The CPU seconds of this process and its workers, less those that reading them takes."""

    def __init__(self) -> None:
        self._own = 0.0

    def __call__(self) -> float:
        start = time.process_time()
        seconds = start - self._own + sum(sum(child.cpu_times()[:2]) for child in psutil.Process().children())
        self._own += time.process_time() - start
        return seconds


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
