"""What the factory adds to the time of a user's generator."""

import time

import click
import numpy as np

from benchmarks import builds
from benchmarks.turns import in_turns
from examples.own_generator import make
from factory.prior.generators.function import TableShape
from factory.prior.pipeline import generate
from factory.recipes import Recipe, load_recipe


def own_seconds(recipe: Recipe, seed: int, indices: range) -> float:
    """Per episode, for the function alone at the shapes that a build asks of it."""
    rng = np.random.default_rng(seed)
    shapes = (recipe.shape.of_episode(seed, index) for index in indices)
    asked = [TableShape(shape.rows, shape.features, shape.n_support, int(rng.integers(2, 11))) for shape in shapes]
    start = time.perf_counter()
    for shape in asked:
        make(shape, rng)
    return (time.perf_counter() - start) / len(indices)


def generating_seconds(recipe: Recipe, seed: int, indices: range) -> float:
    """Per episode, for the function with the factory's checks of it, as a live stream runs it."""
    start = time.perf_counter()
    for index in indices:
        generate(recipe, seed, index)
    return (time.perf_counter() - start) / len(indices)


@click.command()
@click.option("--n", default=3840, help="Episodes in each build.")
@click.option("--turns", default=3)
@builds.seed_option
def main(n: int, turns: int, seed: int) -> None:
    """A one-worker build of examples/own_generator.py, validated and written, in turns with the function alone."""
    recipe = load_recipe(
        "examples/own_generator.toml", ["realism.profile=off", "generator=examples.own_generator:make"]
    )
    timed = builds.timed_episodes(recipe, n)
    contenders = {
        "own": lambda turn: own_seconds(recipe, seed + turn, timed),
        "generated": lambda turn: generating_seconds(recipe, seed + turn, timed),
        "built": lambda turn: builds.time_build(recipe, n, seed + turn),
    }
    timings = in_turns(contenders, turns)
    own, generated, built = (1e3 * timings.seconds(name).median for name in contenders)
    click.echo(f"ms per episode at the default shape: {own:.2f} for the function alone")
    click.echo(f"  {generated - own:.2f} more as a checked episode, and {built - own:.2f} more validated and written")


if __name__ == "__main__":
    main()
