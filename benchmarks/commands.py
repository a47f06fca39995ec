"""Wall time and peak memory of the commands, as a user runs them."""

import click

from benchmarks.builds import run_command, scratch
from manifests import open_release


def report(label: str, *arguments: object, repeats: int = 1, **environment: str) -> None:
    seconds, driver, worker = sorted(run_command(*arguments, **environment) for _ in range(repeats))[repeats // 2]
    memory = f"  driver {driver:4.0f} MB" * bool(driver) + f"  worker {worker:4.0f} MB" * bool(worker)
    click.echo(f"  {label:<44}{seconds:7.2f} s{memory}")


@click.command()
def main() -> None:
    """The commands, from start to exit."""
    click.echo("\nCommands")
    report("--help", "--help", repeats=5)
    with scratch() as folder:
        cache = {"NUMBA_CACHE_DIR": str(folder / "numba")}
        report("build --n 32, nothing compiled", "build", "--n", 32, "--out", folder / "cold", **cache)
        run_command("build", "--n", 1024, "--out", folder / "compile", **cache)
        report("build --n 32, warm", "build", "--n", 32, "--out", folder / "warm", **cache)
        release = folder / "g2b"
        report("build --n 4000", "build", "--n", 4000, "--out", folder / "short")
        report("build --variant g2b --n 40000", "build", "--variant", "g2b", "--n", 40_000, "--out", release)
        click.echo(f"    {open_release(release).manifest.bytes / 1e9:.2f} GB")
        report("inspect", "inspect", release)
        report("verify", "verify", release)
        report("export", "export", release, "--to", folder / "g2b.h5")
        report("report", "report", release, "--out", folder / "report.html")
    with scratch() as folder:
        awkward = "--rows", 64, "--features", 3, "--classes", 10
        report("build --n 200000 at 64 x 3, 10 classes", "build", "--n", 200_000, *awkward, "--out", folder)
        click.echo(f"    rejected: {open_release(folder).manifest.rejections}")


if __name__ == "__main__":
    main()
