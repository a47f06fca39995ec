"""Steady throughput of the pool and of Ray, on the same build."""

import click

from benchmarks.builds import seconds_an_episode
from cluster import usable_cpus
from factory.recipes import load_recipe


@click.command()
@click.option("--n", default=20_000, help="Episodes for each worker.")
def main(n: int) -> None:
    """g2b at its default shape, written as Parquet."""
    recipe, cores = load_recipe("g2b"), usable_cpus()
    runs = {
        "pool, 1 worker": (1, None),
        f"pool, {cores} workers": (cores, None),
        f"Ray, {cores} workers": (cores, "local"),
    }
    click.echo("\nSchedulers")
    for label, (workers, ray) in runs.items():
        click.echo(f"  {label:<20}{1 / seconds_an_episode(recipe, n * workers, 0, workers, ray=ray):8,.0f} episodes/s")


if __name__ == "__main__":
    main()
