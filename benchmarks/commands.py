"""Wall time and peak memory of the commands, as a user runs them."""

import functools

import click

from benchmarks.builds import SHAPES, as_options, run_command, scratch
from benchmarks.turns import in_turns, print_header, print_row
from manifests import open_release

EPISODES = {"default": 40_000, "small": 40_000, "long": 64, "wide": 768}


def report(label: str, *arguments: object, repeats: int = 1, **environment: str) -> None:
    seconds, driver, worker = sorted(run_command(*arguments, **environment) for _ in range(repeats))[repeats // 2]
    memory = f"  driver {driver:4.0f} MB" * bool(driver) + f"  worker {worker:4.0f} MB" * bool(worker)
    click.echo(f"  {label:<44}{seconds:7.2f} s{memory}")


def starting(seed: int, turns: int = 3) -> None:
    """Print a Markdown table of short builds of g2b with two workers, from start to exit."""
    with scratch() as folder:
        caches: list[str] = []

        def build(n: int, cold: bool, turn: int) -> float:
            if cold:
                caches.append(str(folder / f"numba{turn}"))
            with scratch() as out:
                options = "--variant", "g2b", "--n", n, "--seed", seed + turn, "--workers", 2, "--out", out
                return run_command("build", *options, NUMBA_CACHE_DIR=caches[-1]).seconds

        builds = {"512, nothing compiled": (512, True), "32, compiled": (32, False)}
        timings = in_turns({label: functools.partial(build, *case) for label, case in builds.items()}, turns)
    print_header("Episodes of g2b", "Seconds from start to exit")
    for label in timings:
        print_row(label, f"{timings.seconds(label):.1f}")


def on_a_release(shape: str, format: str) -> None:
    click.echo(f"\n{EPISODES[shape]:,} g2b episodes of the {shape} shape, as {format}")
    with scratch() as folder:
        release, recipe = folder / "g2b", ("--variant", "g2b", *as_options(shape))
        report("build", "build", *recipe, "--n", EPISODES[shape], "--format", format, "--out", release)
        click.echo(f"    {open_release(release).manifest.bytes / 1e9:.2f} GB")
        report("inspect", "inspect", release)
        report("verify", "verify", release)
        report("export", "export", release, "--to", folder / "g2b.h5")
        report("report", "report", release, "--out", folder / "report.html")


def awkward_shape() -> None:
    click.echo("\nMany classes on few rows")
    with scratch() as folder:
        awkward = "--rows", 64, "--features", 3, "--classes", 10
        report("build --n 200000 at 64 x 3, 10 classes", "build", "--n", 200_000, *awkward, "--out", folder)
        click.echo(f"    rejected: {open_release(folder).manifest.rejections}")


@click.command()
@click.option("--shape", "shapes", multiple=True, type=click.Choice(list(SHAPES)), default=list(SHAPES))
def main(shapes: tuple[str, ...]) -> None:
    """The commands, from start to exit."""
    report("--help", "--help", repeats=5)
    for shape in shapes:
        for format in ("parquet", "zarr"):
            on_a_release(shape, format)
    awkward_shape()


if __name__ == "__main__":
    main()
