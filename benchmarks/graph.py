"""`graph` beside filtered TabICLv2 and Kumo, on one core, at the shapes that they train on."""

import math
from typing import NamedTuple

import click
import numpy as np

from benchmarks import builds, episodes, peers
from cluster import Pool
from factory.build.layout import choose_layout
from factory.build.provenance import worker_environment
from factory.recipes import Recipe, load_recipe

TURNS = 2


class Case(NamedTuple):
    settings: tuple[str, ...]
    ours: int  # episodes in each of our builds
    theirs: int  # a peer's episodes in each turn
    fixed: tuple[int, int]  # the rows and features at which the spread of times is measured
    spread: int  # episodes for that


CASES = {
    "small": Case(("shape.rows=160", "shape.features=3:12", "shape.support=0.5:0.8"), 1280, 160, (160, 8), 1000),
    "default": Case((), 1280, 128, (768, 26), 500),
    "stage1": Case(("shape=stage1",), 1280, 128, (1024, 50), 500),
    "stage2": Case(("shape=stage2",), 160, 32, (2000, 50), 300),
    "stage3": Case(("shape=stage3",), 80, 16, (5000, 50), 200),
}


def evenly_by_size(recipe: Recipe, seed: int, indices: range, count: int) -> list[int]:
    """A sample that spans the sizes of these episodes, so that a peer meets the same ones as we do."""
    by_size = sorted(indices, key=lambda index: np.prod(recipe.shape.of_episode(seed, index)[:2]))
    return [by_size[int((place + 0.5) * len(by_size) / count)] for place in range(count)]


def compare(name: str, seed: int, pool: Pool, rivals: list[str]) -> None:
    case = CASES[name]
    recipe = load_recipe("graph", [*case.settings, "shape.block=1", "shape.row_block=1"])
    shard, _ = choose_layout(recipe)
    timed = range(math.ceil(builds.WARM_UP * case.ours / shard) * shard, case.ours)  # as `time_build` counts them
    seconds: dict[str, list[float]] = {label: [] for label in ("graph", *rivals)}
    for own_seed in range(seed, seed + TURNS):
        seconds["graph"].append(builds.time_build(recipe, case.ours, own_seed).seconds)
        sample = evenly_by_size(recipe, own_seed, timed, case.theirs)
        for peer in rivals:
            seconds[peer].append(pool.submit(peers.seconds_an_episode, peer, recipe.shape, own_seed, sample).result())
    ours = seconds.pop("graph")
    click.echo(f"{name}: graph takes {1e3 * np.mean(ours):.2f} ms per episode, validated and written")
    for peer, theirs in seconds.items():
        turns = ", ".join(f"{ratio:.1f}" for ratio in np.divide(theirs, ours))
        click.echo(f"  {peer}: {1e3 * np.mean(theirs):.0f} ms, {sum(theirs) / sum(ours):.1f} times ours ({turns})")
    rows, features = case.fixed
    fixed = load_recipe("graph", [f"shape.rows={rows}", f"shape.features={features}", "shape.block=1"])
    ratio = np.divide(*np.percentile(pool.submit(episodes.seconds_each, fixed, seed, case.spread).result(), [99, 50]))
    click.echo(f"  at {rows:,} × {features}, the 99th percentile is {ratio:.1f} times the median")


@click.command()
@click.option("--shape", "names", multiple=True, type=click.Choice(list(CASES)), default=list(CASES))
@click.option("--seed", default=2027)
def main(names: tuple[str, ...], seed: int) -> None:
    """Our builds and the peers take turns. Every episode has a shape of its own."""
    if not peers.has_kumo():
        click.echo(peers.KUMO_MISSING)
    with Pool(1, worker_environment(load_recipe("tabicl-v2"))) as pool:
        for name in names:
            compare(name, seed, pool, [peers.TABICL_V2, *[peers.KUMO] * peers.has_kumo()])


if __name__ == "__main__":
    main()
