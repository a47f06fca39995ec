"""What a second worker adds, on the pool and on Ray."""

import functools

import click

from benchmarks import builds
from benchmarks.turns import in_turns, print_header, print_row
from factory.recipes import load_recipe

# Each has one size of table, so that shards take equally long. Beside it are the episodes per worker.
CASES = {"middling": ((768, 26), 2560), "small": ((150, 5), 6144), "long": ((60_000, 100), 32)}
SCHEDULERS = {"Pool": None, "Ray": "local"}


def compare(shapes: tuple[str, ...], seed: int, turns: int = 3) -> None:
    """Print a Markdown table."""
    print_header("g2b on", "Shape", "Episodes per second, 1 worker", "2 workers", "Times 1 worker's rate")

    def build(shape: str, ray: str | None, workers: int, turn: int) -> float:
        (rows, features), each = CASES[shape]
        recipe = load_recipe("g2b", [f"shape.rows={rows}", f"shape.features={features}"])
        return builds.time_build(recipe, workers * each, seed + turn, workers, ray=ray)

    for shape in shapes:
        for name, ray in SCHEDULERS.items():
            timings = in_turns({str(count): functools.partial(build, shape, ray, count) for count in (1, 2)}, turns)
            rates = (f"{1 / timings.seconds(count).median:,.1f}" for count in timings)
            print_row(name, "{:,} × {}".format(*CASES[shape][0]), *rates, f"{timings.speedup('2', over='1'):.2f}")


@click.command()
@click.option("--shape", "shapes", multiple=True, type=click.Choice(list(CASES)), default=list(CASES))
@builds.seed_option
def main(shapes: tuple[str, ...], seed: int) -> None:
    """g2b, written as Parquet, with one worker and with two in turns."""
    compare(shapes, seed)


if __name__ == "__main__":
    main()
