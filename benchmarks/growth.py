"""How cost grows with rows and features, and how far the slowest episodes stand from the median."""

import click
import numpy as np

from benchmarks import episodes
from cluster import Pool
from factory.build.provenance import worker_environment
from factory.recipes import load_recipe

VARIANTS = ("g1b", "g2b", "g4", "tuned", "graph")
TAIL_SHAPES = {(150, 5): 2000, (768, 26): 2000, (1000, 500): 300, (60_000, 100): 30}
GROWTH_SHAPES = {(600, 100): 256, (6000, 100): 96, (60_000, 100): 96, (1000, 50): 256, (1000, 500): 256}
STEPS = [((600, 100), (6000, 100)), ((6000, 100), (60_000, 100)), ((1000, 50), (1000, 500))]


def recipe_at(variant: str, shape: tuple[int, int]):
    return load_recipe(variant, [f"shape.rows={shape[0]}", f"shape.features={shape[1]}"])


def tails(pool: Pool, seed: int) -> None:
    click.echo(f"\n99th percentile over median, of an episode's time: {', '.join(VARIANTS)}")
    for shape, n in TAIL_SHAPES.items():
        times = (pool.submit(episodes.seconds_each, recipe_at(name, shape), seed, n).result() for name in VARIANTS)
        click.echo(f"  {shape!s:<16}" + "".join(f"{np.percentile(t, 99) / np.median(t):7.1f}" for t in times))


def sizes(pool: Pool, seed: int) -> None:
    click.echo("\nTen times the rows or features, for g4: time, then peak allocation")
    costs = {}
    for shape, n in GROWTH_SHAPES.items():
        recipe = recipe_at("g4", shape)
        seconds = pool.submit(episodes.seconds_each, recipe, seed, n).result()
        costs[shape] = seconds, pool.submit(episodes.peak_bytes, recipe, seed, 16).result()
    for before, after in STEPS:
        (quick, less), (slow, more) = costs[before], costs[after]
        time = slow.sum() / quick[: len(slow)].sum()  # the same indices, and so the same ω
        click.echo(f"  {f'{before} to {after}':<32}{time:6.1f}x{more / less:6.1f}x ({more / 1e6:.0f} MB)")


@click.command()
@click.option("--seed", default=2027)
def main(seed: int) -> None:
    """Tails, and growth with size."""
    with Pool(1, worker_environment(load_recipe("g4"))) as pool:
        tails(pool, seed)
        sizes(pool, seed)


if __name__ == "__main__":
    main()
