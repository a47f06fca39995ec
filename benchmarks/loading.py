"""How fast episodes reach a trainer, as Markdown tables. From the checkout: python -m benchmarks.loading --help"""

import os
import tempfile
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import click
import pyarrow as pa
import torch
from pyarrow.fs import S3FileSystem

import factory
from benchmarks.builds import SHAPES
from benchmarks.readers import ArrowRelease, read_dump, write_lzf_dump
from benchmarks.streaming import upload
from benchmarks.turns import Contender, Spread, in_turns
from factory.build import build_release
from factory.cli.options import recipe_source_options
from factory.recipes import Recipe, load_recipe
from loaders import EpisodeLoader, KumoBatches, Mix, NanoTabICLBatches, NumpyLoader, PFNBatches, Select, TabICLBatches
from loaders.reading import REQUESTS_AT_ONCE
from manifests import open_release
from tests.support.s3 import ACCESS_KEY, SECRET_KEY, serve_s3

EPISODES = {"default": 2048, "small": 8192, "long": 16, "wide": 128}
LATENCY = 0.03
LEAST_SECONDS = 0.1  # a loop that is shorter than this is repeated within its turn

Loop = Callable[[], Iterable[object]]  # starts a loop over batches
Cells = dict[str, str]  # one shape's column of a table


class Ratio(NamedTuple):
    """A row of a table: how many times as fast one loop is as another."""

    loop: str
    over: str


@dataclass(frozen=True)
class Bench:
    """One shape's releases, and the way to time loops over them."""

    recipe: Recipe
    n: int
    folder: Path
    batch_size: int
    turns: int
    clock: Callable[[], float]

    def release(self, format: str = "parquet") -> Path:
        if not (self.folder / format / "manifest.json").exists():
            build_release(self.recipe, self.n, self.folder / format, format=format)
        return self.folder / format

    def loader(self, source: Any, **options: Any) -> EpisodeLoader:
        return EpisodeLoader(source, self.batch_size, **options)

    def compare(self, loops: dict[str, Loop], rows: dict[str, str | Ratio]) -> Cells:
        """Time the loops in turns. A row is a ratio, or else one loop's episodes per second."""
        for loop in loops.values():
            deque(islice(loop(), 1), 0)  # imports and connections
        timings = in_turns({name: self._seconds_per_episode(loop) for name, loop in loops.items()}, self.turns)
        return {
            label: f"{timings.speedup(*row):.2f}"
            if isinstance(row, Ratio)
            else f"{Spread.of([float(f'{1 / seconds:.3g}') for seconds in timings[row]]):,.0f}"
            for label, row in rows.items()
        }

    def _seconds_per_episode(self, loop: Loop) -> Contender:
        def contender(turn: int) -> float:
            start, batches = self.clock(), 0
            while self.clock() - start < LEAST_SECONDS:
                batches += sum(1 for _ in loop())
            return (self.clock() - start) / (batches * self.batch_size)

        return contender


def peers(bench: Bench) -> Cells:
    """Against the dump, each epoch opens the release afresh. Against pyarrow, both sides have opened it."""
    path, dump = bench.release(), bench.folder / f"lzf-{bench.batch_size}.h5"
    if not dump.exists():
        write_lzf_dump(path, dump, bench.batch_size)
    opened, checked, unchecked = open_release(path), ArrowRelease(path, True), ArrowRelease(path, False)
    _check_equal_batches(bench, opened, checked)
    loops: dict[str, Loop] = {
        "dump": lambda: read_dump(dump, bench.batch_size),
        "ours": lambda: bench.loader(path),
        "workers": lambda: bench.loader(path, num_workers=2),
        "opened": lambda: bench.loader(opened),
        "checked": lambda: bench.loader(checked),
        "unchecked": lambda: bench.loader(unchecked),
    }
    rows: dict[str, str | Ratio] = {
        "Episodes per second, shuffled and checked": "ours",
        "Times an unchecked LZF HDF5 dump in stored order": Ratio("ours", "dump"),
        "Times pyarrow's `read_row_groups` with its page checksums": Ratio("opened", "checked"),
        "Times the same with no checks": Ratio("opened", "unchecked"),
        "`num_workers=2`, times 0": Ratio("workers", "ours"),
    }
    return {"Episodes in the release": f"{bench.n:,}"} | bench.compare(loops, rows)


def interfaces(bench: Bench) -> Cells:
    path, zarr, size = bench.release(), bench.release("zarr"), bench.batch_size
    steps = max(2, bench.n // size // 8)  # the adapters are slower, so they read a part

    def part() -> EpisodeLoader:
        return bench.loader(path, steps=steps, same_rows=False)

    def mix() -> Mix:
        return Mix({path: 3, zarr: 1}, allow_shared_seed=True)

    selection = Select(path, lambda omega: omega.get("scm", {}).get("family") != "tree")
    loops: dict[str, Loop] = {
        "`NumpyLoader`": lambda: NumpyLoader(path, size),
        "Zarr": lambda: bench.loader(zarr),
        "A mix of Parquet and Zarr": lambda: bench.loader(mix(), steps=bench.n // size),
        "A selection without the `tree` family": lambda: bench.loader(selection),
        "One rank of four": lambda: bench.loader(path, rank=0, world_size=4),
        "`PFNBatches`": lambda: PFNBatches(part()),
        "`TabICLBatches`": lambda: islice(TabICLBatches(part()), steps),
        "`NanoTabICLBatches`": lambda: islice(NanoTabICLBatches(part()), steps),
        "`KumoBatches`": lambda: islice(KumoBatches(part(), size), steps),
    }
    if bench.n < bench.recipe.shape.block:  # a mix draws whole blocks
        del loops["A mix of Parquet and Zarr"]
    return bench.compare(loops, {name: name for name in loops})


def s3(bench: Bench) -> Cells:
    path, cells = bench.release(), {}
    with serve_s3() as server:
        uri = upload(path, server.new_uri())
        pa.set_io_thread_count(REQUESTS_AT_ONCE)  # as many requests as the loader may have under way
        filesystem = S3FileSystem(
            access_key=ACCESS_KEY, secret_key=SECRET_KEY, region="us-east-1", endpoint_override=server.endpoint
        )
        ours, theirs = open_release(uri), ArrowRelease(uri, True, filesystem)
        deque(bench.loader(ours), 0)  # opens every shard, as pyarrow has
        _check_equal_batches(bench, ours, theirs)
        loops: dict[str, Loop] = {"ours": lambda: bench.loader(ours), "pyarrow": lambda: bench.loader(theirs)}
        for latency in (0, LATENCY):
            server.inject(latency=latency)
            delay = f"{latency * 1000:.0f} ms added to each request"
            rows = {f"Episodes per second, {delay}": "ours", f"Times pyarrow, {delay}": Ratio("ours", "pyarrow")}
            cells |= bench.compare(loops, rows)
    return cells


def live(bench: Bench) -> Cells:
    steps = max(1, bench.n // bench.batch_size // 4)

    def started(workers: int) -> Loop:
        batches = iter(bench.loader(factory.stream(bench.recipe, workers=workers)))
        deque(islice(batches, 2 * steps), 0)  # until every worker has started
        return lambda: islice(batches, steps)

    # One after the other, or each would generate ahead during the other's turn.
    labels = {1: "Episodes per second, one worker", 2: "Episodes per second, two workers"}
    return {
        label: bench.compare({"live": started(workers)}, {"rate": "live"})["rate"] for workers, label in labels.items()
    }


def _check_equal_batches(bench: Bench, ours: Any, theirs: Any) -> None:
    first, second = (next(iter(bench.loader(source))).tensors() for source in (ours, theirs))
    torch.testing.assert_close(first, second, rtol=0, atol=0)


# Each part, with its table's heading and the shapes that it times by default.
PARTS: dict[str, tuple[Callable[[Bench], Cells], str, Iterable[str]]] = {
    "peers": (peers, "`EpisodeLoader` on local Parquet", EPISODES),
    "interfaces": (interfaces, "Episodes per second", ("default", "small")),
    "s3": (s3, "Mock S3 on loopback", ("default",)),
    "live": (live, "Live stream", ("default", "small")),
}


def markdown(heading: str, columns: dict[str, Cells]) -> Iterator[str]:
    yield f"| {heading} | {' | '.join(name.capitalize() for name in columns)} |"
    yield "|---" * (len(columns) + 1) + "|"
    for label in dict.fromkeys(label for cells in columns.values() for label in cells):
        yield f"| {label} | {' | '.join(cells.get(label, '') for cells in columns.values())} |"


@click.command(context_settings={"show_default": True})
@recipe_source_options
@click.option("--size", "sizes", multiple=True, type=click.Choice(list(EPISODES)), help="Time only these shapes.")
@click.option("--n", type=click.IntRange(16), help="Episodes in each release. By default, enough for a short run.")
@click.option("--batch-size", default=4)
@click.option("--turns", default=5)
@click.option("--only", multiple=True, type=click.Choice(list(PARTS)), help="Run only these parts.")
@click.option("--keep", type=Path, help="Keep the releases in this folder, for another run with the same recipe.")
@click.option("--cpu-time", is_flag=True, help="Count this process's CPU time, which is steadier on a busy machine.")
def main(
    source: str,
    settings: list[str],
    sizes: tuple[str, ...],
    n: int | None,
    batch_size: int,
    turns: int,
    only: tuple[str, ...],
    keep: Path | None,
    cpu_time: bool,
) -> None:
    """Build releases of a recipe, and time the ways of reading them in turns. Files come from the page cache.

    Each cell is the median of the turns, with their range. A shape of your own replaces the four standard ones.
    """
    if any(setting.startswith("shape") for setting in settings) or os.fspath(source).endswith(".toml"):
        sizes = sizes or ("default",)
    clock = time.process_time if cpu_time else time.perf_counter
    with tempfile.TemporaryDirectory() as scratch:
        for part, heading, usual_sizes in map(PARTS.__getitem__, only or PARTS):
            columns = {}
            for size in sizes or usual_sizes:
                recipe, episodes = load_recipe(source, [*SHAPES[size], *settings]), n or EPISODES[size]
                folder = (keep or Path(scratch)) / f"{size}-{episodes}"
                columns[size] = part(Bench(recipe, episodes, folder, batch_size, turns, clock))
            print(*markdown(heading, columns), "", sep="\n", flush=True)


if __name__ == "__main__":
    main()
