"""How fast episodes reach a trainer. From the checkout: python -m benchmarks.loading --help"""

import tempfile
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache, partial
from itertools import islice
from pathlib import Path
from statistics import median

import click
import h5py
import numpy as np
import psutil
import torch

import factory
from factory.build import build_release
from factory.build.export import export_hdf5
from factory.build.verify import verify_release
from factory.cli.options import recipe_options
from factory.recipes import Recipe
from loaders import Batch, EpisodeLoader
from manifests import open_release
from manifests.locations import open_storage
from tests.support.s3 import serve_s3

FORMATS = ("parquet", "zarr")
LATENCY = 0.03


@dataclass(frozen=True, eq=False)
class Bench:
    recipe: Recipe
    folder: Path
    n: int
    sample: int
    batch_size: int
    repeats: int
    s3_port: int | None

    @cache  # noqa: B019
    def release(self, format: str, n: int) -> Path:
        path = self.folder / f"{format}-{n}"
        build_release(self.recipe, n, path, format=format)
        return path

    def epoch(self, source: object, **options: object) -> int:
        return count(EpisodeLoader(source, self.batch_size, **options))

    def report(self, name: str, run: Callable[[], int], against: float | None = None) -> float:
        """Print the median rate of `run`, which returns how many episodes it handled."""
        rates = []
        for _ in range(self.repeats):
            started = time.perf_counter()
            rates.append(run() / (time.perf_counter() - started))
        ratio = f"  {median(rates) / against:.2f}x" if against else ""
        print(f"{name:<52}{median(rates):>9,.0f} episodes/s  ({min(rates):,.0f} to {max(rates):,.0f}){ratio}")
        return median(rates)


def count(batches: Iterable[Batch]) -> int:
    return sum(map(len, batches))


def footprint(bench: Bench) -> None:
    path, process = bench.release("parquet", bench.n), psutil.Process()
    started = time.perf_counter()
    loader = EpisodeLoader(path, bench.batch_size)
    marks = {max(1, len(loader) * tenths // 10): tenths for tenths in (1, 3, 5, 7, 10)}
    cells = used = 0
    for step, batch in enumerate(loader, 1):
        if step == 1:
            print(f"first batch {1000 * (time.perf_counter() - started):.0f} ms after opening")
        cells, used = cells + batch.x.numel(), used + int(batch.n_rows @ batch.n_features)
        if step in marks:
            memory = process.memory_info().rss / 2**20
            print(
                f"at {marks[step] / 10:>4.0%} of an epoch: {memory:,.0f} MiB resident, {process.num_fds()} open files"
            )
    print(f"padding: {1 - used / cells:.2%} of cells")


def local(bench: Bench) -> None:
    parquet, zarr = paths = [bench.release(format, bench.n) for format in FORMATS]
    base = bench.report("Parquet, shuffled epoch", partial(bench.epoch, parquet))
    bench.report("Zarr, shuffled epoch", partial(bench.epoch, zarr), base)
    bench.report("Parquet, num_workers=2", partial(bench.epoch, parquet, num_workers=2), base)
    for format, path in zip(FORMATS, paths, strict=True):
        bench.report(f"verify, {format}", partial(verify, path), base)


def verify(path: Path) -> int:
    verdict = verify_release(path)
    assert not verdict.problems, verdict.problems
    return len(verdict.release)


def hdf5(bench: Bench) -> None:
    path, dump = bench.release("parquet", bench.sample), bench.folder / "lzf.h5"
    write_lzf_dump(path, dump, bench.batch_size)
    base = bench.report("LZF HDF5 dump, in stored order", partial(read_dump, dump, bench.batch_size))
    bench.report("Parquet, the same episodes shuffled", partial(bench.epoch, path), base)

    def export() -> int:
        export_hdf5(open_release(path), bench.folder / "export.h5", overwrite=True)
        return bench.sample

    bench.report("writing factory export's dump", export)
    bench.report("reading it", partial(read_dump, bench.folder / "export.h5", bench.batch_size), base)


def write_lzf_dump(path: Path, dump: Path, batch_size: int) -> None:
    """TFM-Playground's layout: every table padded to the largest, in LZF chunks of one batch."""
    loader = EpisodeLoader(path, batch_size, shuffle=False)
    rows, features = np.max([batch.x.shape[1:] for batch in loader], axis=0)
    shapes = {"X": (rows, features), "y": (rows,), "num_datapoints": (), "num_features": (), "single_eval_pos": ()}
    with h5py.File(dump, "w") as file:
        for name, shape in shapes.items():
            size, chunk = (len(loader) * batch_size, *shape), (batch_size, *shape)
            file.create_dataset(
                name, size, "f4" if shape else "i4", chunks=chunk, compression="lzf" if name == "X" else None
            )
        for step, batch in enumerate(loader):
            values = batch.x, batch.y, batch.n_rows, batch.n_features, batch.n_support
            for name, value in zip(shapes, values, strict=True):
                file[name][(slice(step * batch_size, (step + 1) * batch_size), *map(slice, value.shape[1:]))] = value


def read_dump(dump: Path, batch_size: int) -> int:
    """A dump at its best: datasets opened once, sizes read up front, and each chunk decoded once."""
    with h5py.File(dump) as file:
        x, y, rows, features = file["X"], file["y"], file["num_datapoints"][:], file["num_features"][:]
        for start in range(0, len(x), batch_size):
            batch = slice(start, start + batch_size)
            torch.from_numpy(x[batch, : rows[batch].max(), : features[batch].max()])
            torch.from_numpy(y[batch, : rows[batch].max()])
        return len(x)


def remote(bench: Bench) -> None:
    with serve_s3(bench.s3_port) as s3:
        for format in FORMATS:
            path, uri = bench.release(format, bench.sample), s3.new_uri()
            s3.inject()
            storage = open_storage(uri)
            for file in filter(Path.is_file, path.rglob("*")):
                storage.write(file.relative_to(path).as_posix(), file.read_bytes())
            s3.inject(latency=LATENCY)
            name = f"S3 + {LATENCY * 1000:.0f} ms a request, {format}"
            bench.report(name, partial(bench.epoch, uri))
            bench.report(f"{name}, one rank of 8", partial(bench.epoch, uri, rank=0, world_size=8))
            s3.inject()
            for rank in range(8):
                bench.epoch(uri, rank=rank, world_size=8)
            fetched = sum(request["bytes"] for request in s3.log()) / open_release(path).manifest.bytes
            print(f"8 ranks together fetch {fetched:.2f}x the release")


def live(bench: Bench) -> None:
    for workers in (1, 2):
        started = time.perf_counter()
        batches = iter(EpisodeLoader(factory.stream(bench.recipe, workers=workers), bench.batch_size))
        next(batches)
        print(f"first live batch after {time.perf_counter() - started:.1f} s")
        steps = bench.sample // bench.batch_size
        count(islice(batches, steps // 2))  # until every worker has started
        bench.report(f"live stream, workers={workers}", lambda batches=batches, n=steps: count(islice(batches, n)))
        del batches


PARTS = {part.__name__: part for part in (footprint, local, hdf5, remote, live)}


@click.command(context_settings={"show_default": True})
@recipe_options
@click.option("--n", default=40_000, help="Episodes for the footprint and the local epochs.")
@click.option("--sample", default=4096, help="Episodes for the dumps, S3 and the live stream.")
@click.option("--batch-size", default=4)
@click.option("--repeats", default=3)
@click.option("--only", multiple=True, type=click.Choice(list(PARTS)), help="Run only these parts.")
@click.option("--keep", type=Path, help="Keep the releases in this folder, to use them again.")
@click.option("--s3-port", type=int, help="An S3 server on 127.0.0.1, such as SeaweedFS. By default, the slower moto.")
def main(recipe: Recipe, only: tuple[str, ...], keep: Path | None, **options: int) -> None:
    """Build releases of a recipe, and time every way of reading them. The median run finds its files cached."""
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(recipe, keep or Path(scratch), **options)
        for name in only or PARTS:
            print(f"\n{name}")
            PARTS[name](bench)


if __name__ == "__main__":
    main()
