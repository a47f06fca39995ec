"""How fast a remote release reaches one rank. From the checkout: python -m benchmarks.streaming --help

The servers are the tests' own, on loopback, and they share this machine's cores with the loader.
"""

import tempfile
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import click

from benchmarks.turns import Spread, in_turns
from factory.build import build_release
from factory.cli.options import recipe_options
from factory.recipes import Recipe
from loaders import NumpyLoader
from manifests import open_release
from manifests.locations import open_storage
from manifests.schema import Format
from tests.support.s3 import serve_s3
from tests.support.web import serve_web

ROUTES = ("http", "hub", "cached", "s3")


class Rank:
    """Reads its share of an epoch, from opening the release to its last batch."""

    def __init__(self, uri: str, ranks: int, cache: Path | None) -> None:
        self._open, self._ranks = partial(open_release, uri, cache=cache), ranks
        self.episodes, self.cpu_seconds = 0, list[float]()
        if cache:
            list(self._open())
        self(-1)  # imports, and connects
        self.cpu_seconds.clear()

    def __call__(self, turn: int) -> float:
        started, cpu_started = time.perf_counter(), time.process_time()
        self.episodes = sum(map(len, NumpyLoader(self._open(), seed=turn + 1, rank=0, world_size=self._ranks)))
        self.cpu_seconds.append(time.process_time() - cpu_started)
        return time.perf_counter() - started


def upload(folder: Path, uri: str) -> str:
    storage = open_storage(uri)
    for file in filter(Path.is_file, folder.rglob("*")):
        storage.write(file.relative_to(folder).as_posix(), file.read_bytes())
    return uri


@click.command(context_settings={"show_default": True})
@recipe_options
@click.option("--n", default=4096, help="Episodes in the release.")
@click.option("--format", default="parquet", type=click.Choice(["parquet", "zarr"]))
@click.option("--ranks", default=8)
@click.option("--latency", default=30, help="Milliseconds added to each request.")
@click.option("--turns", default=5)
@click.option("--only", multiple=True, type=click.Choice(ROUTES), help="Time only these routes.")
@click.option("--keep", type=Path, help="Keep the release in this folder, to use it again.")
@click.option("--s3-port", type=int, help="An S3 server on 127.0.0.1, such as SeaweedFS. By default, the slower moto.")
def main(
    recipe: Recipe,
    n: int,
    format: Format,
    ranks: int,
    latency: int,
    turns: int,
    only: tuple[str, ...],
    keep: Path | None,
    s3_port: int | None,
) -> None:
    """Time one rank's epoch from a web server, a mock of the Hub, a warm cache and S3."""
    with ExitStack() as stack:
        scratch, routes = Path(stack.enter_context(tempfile.TemporaryDirectory())), only or ROUTES
        folder = keep or scratch / "release"
        if not (folder / "manifest.json").exists():
            build_release(recipe, n, folder, format=format)
        web = stack.enter_context(serve_web(scratch))
        published, servers = web.publish(folder)[1], [web, web.cdn]
        uris = {"http": published["http"], "hub": published["hf"], "cached": published["http"]}
        if "s3" in routes:
            servers.append(s3 := stack.enter_context(serve_s3(s3_port)))
            uris["s3"] = upload(folder, s3.new_uri())
        for server in servers:
            server.inject(latency=latency / 1000)
        readers = {
            route: Rank(uris[route], ranks, scratch / "cache" if route == "cached" else None) for route in routes
        }
        timings = in_turns(readers, turns)
    print(f"One rank of {ranks}, with {latency} ms added to each request")
    for route, reader in readers.items():
        rate = Spread.of([reader.episodes / seconds for seconds in timings[route]])
        cpu = Spread.of([1000 * seconds / reader.episodes for seconds in reader.cpu_seconds])
        print(f"{route:<8}{rate:,.0f} episodes per second, {cpu} ms of the loader's CPU per episode")


if __name__ == "__main__":
    main()
