"""Steady throughput of the pool and of Ray, on the same build."""

import time

import click

from benchmarks.builds import scratch
from cluster import usable_cpus
from factory.build import build_release
from factory.recipes import load_recipe


def measure(n: int, workers: int, ray: str | None) -> tuple[float, float]:
    """Episodes a second once every worker is warm, and the seconds that starting and stopping add."""
    marks: list[tuple[float, int]] = []
    with scratch() as folder:
        summary = build_release(
            load_recipe("g2b"),
            n,
            folder,
            workers=workers,
            ray=ray,
            progress=lambda _, done, __: marks.append((time.perf_counter(), done)),
        )
    (start, done), (end, _) = next(mark for mark in marks if mark[1] >= n / 5), marks[-1]
    rate = (n - done) / (end - start)
    return rate, summary.seconds - n / rate


@click.command()
@click.option("--n", default=10_000, help="Episodes in each build.")
def main(n: int) -> None:
    """g2b at its default shape, written as Parquet."""
    click.echo("\nSchedulers")
    for workers, ray in [(1, None), (usable_cpus(), None), (usable_cpus(), "local")]:
        rate, overhead = measure(n, workers, ray)
        click.echo(
            f"  {'Ray' if ray else 'pool':<5}x{workers:<4}{rate:8,.0f} episodes/s, and {overhead:.1f} s to start"
        )


if __name__ == "__main__":
    main()
