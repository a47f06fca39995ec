"""Our one-worker builds in turns with other generators, on the same shapes."""

import functools
from collections.abc import Iterable
from typing import NamedTuple

import click
import numpy as np

from benchmarks import builds, peers
from benchmarks.builds import SHAPES
from benchmarks.turns import in_turns, print_header, print_row
from factory.recipes import load_recipe

PAPER_VARIANTS = ("g1a", "g1b", "g1c", "g2a", "g2b", "g2c", "g3a", "g3b", "g4")
OWN_SHAPES = ("shape.block=1", "shape.row_block=1")  # so that a short build meets many shapes


class Case(NamedTuple):
    label: str  # of the shape
    settings: tuple[str, ...]
    ours: int  # episodes in each of our builds
    theirs: int  # episodes of each peer in each turn
    variant: str = "g2b"
    turns: int = 3
    peers: tuple[str, ...] = (peers.NORI,)
    format: str = "parquet"


def _fixed(rows: int, features: int, ours: int, theirs: int) -> Case:
    return Case(f"{rows:,} × {features}", (f"shape.rows={rows}", f"shape.features={features}"), ours, theirs)


def _graph(label: str, settings: tuple[str, ...], ours: int, theirs: int) -> Case:
    return Case(label, (*settings, *OWN_SHAPES), ours, theirs, "graph", peers=(peers.TABICL_V2, peers.KUMO))


DEFAULT = Case("Default", SHAPES["default"], 2560, 256)
SMALL, LONG, WIDE = _fixed(150, 5, 2560, 640), _fixed(60_000, 100, 24, 6), _fixed(1000, 500, 192, 24)
CASES = {
    "headline": [
        *(case._replace(turns=5) for case in (DEFAULT, SMALL, LONG)),
        *(SMALL._replace(variant=variant) for variant in PAPER_VARIANTS if variant != "g2b"),
        _fixed(320, 14, 2560, 384),  # nothing was tuned on these two
        _fixed(5000, 37, 320, 32),
    ],
    "variants": [
        *(DEFAULT._replace(variant=variant) for variant in (*PAPER_VARIANTS, "tuned", "tabpfn-v1")),
        DEFAULT._replace(label="Default, regression", settings=("shape.task=regression",)),
        DEFAULT._replace(label="Default, as Zarr", format="zarr"),
        DEFAULT._replace(theirs=48, peers=(peers.TABICL_V1, peers.TABICL_V2, peers.TABICL_V2_RAW, peers.KUMO)),
        WIDE,
    ],
    "graph": [
        _graph("160 × 3–12", ("shape.rows=160", "shape.features=3:12", "shape.support=0.5:0.8"), 1280, 96),
        _graph("Default", (), 1280, 80),
        _graph("`stage1`", ("shape=stage1",), 1280, 80),
        _graph("`stage2`", ("shape=stage2",), 160, 24),
        _graph("`stage3`", ("shape=stage3",), 80, 12),
    ],
}


def compare(cases: Iterable[Case], seed: int, cpu: bool) -> None:
    """Print a Markdown table. Each turn has a seed of its own."""
    print_header("Variant", "Shape", "ms per episode", "Peer", "Its ms", "Times its speed")
    with peers.worker() as pool:

        def build(case: Case, turn: int) -> float:
            recipe = load_recipe(case.variant, case.settings)
            return builds.time_build(recipe, case.ours, seed + turn, format=case.format, cpu=cpu)

        def run_peer(peer: str, case: Case, turn: int) -> float:
            recipe = load_recipe(case.variant, case.settings)
            shapes, timed = recipe.shape, builds.timed_episodes(recipe, case.ours)
            by_size = sorted(timed, key=lambda index: np.prod(shapes.of_episode(seed + turn, index)[:2]))
            sample = [by_size[int((place + 0.5) * len(timed) / case.theirs)] for place in range(case.theirs)]
            return pool.submit(peers.seconds_per_episode, peer, shapes, seed + turn, sample, cpu).result()

        for case in cases:
            theirs = {peer: functools.partial(run_peer, peer, case) for peer in peers.installed(case.peers)}
            timings = in_turns({"ours": functools.partial(build, case), **theirs}, case.turns)
            ms = {name: f"{1e3 * timings.seconds(name).median:.3g}" for name in timings}
            for peer in theirs:
                speedup = timings.speedup("ours", over=peer)
                print_row(f"`{case.variant}`", case.label, ms["ours"], peer, ms[peer], f"{speedup:.2f}")


@click.command()
@click.argument("tables", nargs=-1, type=click.Choice(list(CASES)))
@builds.seed_option
@builds.cpu_option
def main(tables: tuple[str, ...], seed: int, cpu: bool) -> None:
    """Our builds beside the other generators. By default, every table."""
    for table in tables or CASES:
        compare(CASES[table], seed, cpu)


if __name__ == "__main__":
    main()
