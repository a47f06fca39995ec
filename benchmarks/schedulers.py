"""Steady throughput of the pool and of Ray, on the same build."""

import click

from benchmarks.builds import SHAPES, time_build
from factory.recipes import load_recipe

EPISODES = {"default": 16_384, "small": 16_384, "long": 80, "wide": 1024}
SCHEDULERS = {"pool, 1 worker": (1, None), "pool, 2 workers": (2, None), "Ray, 2 workers": (2, "local")}


@click.command()
@click.option("--shape", "shapes", multiple=True, type=click.Choice(list(SHAPES)), default=list(SHAPES))
@click.option("--seed", default=2027)
def main(shapes: tuple[str, ...], seed: int) -> None:
    """g2b, written as Parquet."""
    for shape in shapes:
        click.echo(f"\n{shape} shape: episodes a second, times one worker's rate, and seconds to start and stop")
        recipe, paces = load_recipe("g2b", SHAPES[shape]), []
        for name, (workers, ray) in SCHEDULERS.items():
            paces.append(pace := time_build(recipe, EPISODES[shape], seed, workers, ray=ray))
            gain = paces[0].seconds / pace.seconds
            click.echo(f"  {name:<18}{1 / pace.seconds:9,.1f}{gain:7.2f}x{pace.overhead:6.1f} s")


if __name__ == "__main__":
    main()
