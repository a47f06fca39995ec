"""The options that name real tables, shared by every command that judges a prior."""

import functools
from collections.abc import Callable
from typing import Any

import click

from factory.errors import require_extra


def table_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add --real, --target and --target-kind, and pass the command `tables`, a list of `RealTable`."""

    @click.option(
        "--real",
        multiple=True,
        metavar="SOURCE",
        help="Real tables: a Parquet, CSV or ARFF file, a folder of them, openml:ID, or a suite (openml:cc18, "
        "openml:tabarena, openml:alignment, openml:probe). Repeatable.  [default: scikit-learn's bundled tables]",
    )
    @click.option("--target", metavar="COLUMN", help="The label column of the real tables.  [default: target]")
    @click.option(
        "--target-kind",
        type=click.Choice(["classes", "quantity"]),
        help="What a numeric label with few values means.  [default: worked out from the values]",
    )
    @functools.wraps(command)
    def with_tables(real: tuple[str, ...], target: str | None, target_kind: str | None, **options: Any) -> Any:
        require_extra("study", "pandas", "arff")
        from factory.study.tables import load_tables

        if options.get("on") is not None and not (real or target or target_kind):  # episodes are scored instead
            return command(tables=[], **options)
        return command(tables=load_tables(real, target, target_kind), **options)

    return with_tables
