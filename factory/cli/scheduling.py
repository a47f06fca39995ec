"""What the commands that start workers share."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import click

F = TypeVar("F", bound=Callable[..., Any])

FORMATS = click.Choice(["parquet", "zarr"])
mixed_numerics_option = click.option(
    "--allow-mixed-numerics", is_flag=True, help="Let machines whose arithmetic differs share one release."
)
trust_code_option = click.option("--trust-code", is_flag=True, help="Run the code that the release names or stores.")


class NotProven(click.ClickException):
    """Nothing is damaged, but nothing shows that the seed yields the release."""

    exit_code = 3

    def show(self, file: Any = None) -> None:
        click.echo(f"Not proven: {self.message}.", err=True)


def scheduler_options(command: F) -> F:
    workers = click.option(
        "--workers", type=click.IntRange(1, 100_000), metavar="N", help="Tasks at a time.  [default: every usable core]"
    )
    ray = click.option("--ray", metavar="ADDRESS", help="Run on Ray: local, auto or HOST:PORT.  [default: RAY_ADDRESS]")
    return workers(ray(command))


@contextlib.contextmanager
def resumable() -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        click.echo("Stopped. Finished shards are kept: run the same command again to resume.", err=True)
        raise SystemExit(130) from None
