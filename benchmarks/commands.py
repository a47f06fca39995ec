"""Wall time and peak memory of the commands, as a user runs them."""

import click

from benchmarks.builds import SHAPES, as_options, run_command, scratch
from manifests import open_release

EPISODES = {"default": 40_000, "small": 40_000, "long": 64, "wide": 768}


def report(label: str, *arguments: object, repeats: int = 1, **environment: str) -> None:
    seconds, driver, worker = sorted(run_command(*arguments, **environment) for _ in range(repeats))[repeats // 2]
    memory = f"  driver {driver:4.0f} MB" * bool(driver) + f"  worker {worker:4.0f} MB" * bool(worker)
    click.echo(f"  {label:<44}{seconds:7.2f} s{memory}")


def starting() -> None:
    click.echo("\nCommands")
    report("--help", "--help", repeats=5)
    with scratch() as folder:
        cache = {"NUMBA_CACHE_DIR": str(folder / "numba")}
        report("build --n 32, nothing compiled", "build", "--n", 32, "--out", folder / "cold", **cache)
        run_command("build", "--n", 1024, "--out", folder / "compile", **cache)
        report("build --n 32, warm", "build", "--n", 32, "--out", folder / "warm", **cache)
        report("build --n 4000", "build", "--n", 4000, "--out", folder / "short")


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
    starting()
    for shape in shapes:
        for format in ("parquet", "zarr"):
            on_a_release(shape, format)
    awkward_shape()


if __name__ == "__main__":
    main()
