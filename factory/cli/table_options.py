"""The options that name real tables, shared by every command that judges a prior."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from factory.errors import require_extra
from factory.words import count

if TYPE_CHECKING:
    from factory.study.tables import RealTable

MOST_LISTED = 8


def table_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add --real and the options that describe it, and pass the command `tables`, a list of `RealTable`."""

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
        multiple=True,
        metavar="[TABLE=]classes|quantity",
        callback=_parse_kinds,
        help="What a numeric label means, for all tables or, repeated, for some.  [default: told from the values]",
    )
    @click.option(
        "--keep-column", multiple=True, metavar="COLUMN", help="A feature that looks like an identifier. Repeatable."
    )
    @functools.wraps(command)
    def with_tables(
        real: tuple[str, ...],
        target: str | None,
        target_kind: str | dict[str, str] | None,
        keep_column: tuple[str, ...],
        **options: Any,
    ) -> Any:
        require_extra("evaluate", "pandas")
        if any(source.startswith("openml:") for source in real):
            require_extra("evaluate", "arff")
        from factory.study.tables import load_tables

        if options.get("on") is not None and not (real or target or target_kind or keep_column):
            return command(tables=[], **options)  # episodes are scored instead
        skipped: list[Path] = []
        in_order = options.get("time_ordered", False)
        tables = load_tables(real, target, target_kind, keep=keep_column, time_ordered=in_order, on_skip=skipped.append)
        for table in tables:
            click.echo(describe_reading(table), err=True)
        if skipped:
            click.echo(f"Skipped, as not Parquet, CSV or ARFF: {_listed([str(path) for path in skipped])}", err=True)
        return command(tables=tables, **options)

    return with_tables


def describe_reading(table: "RealTable") -> str:
    """One line of what was read, and what was not."""
    reading, categories = table.reading, int(table.categorical.sum())
    kinds = {"numeric": table.x.shape[1] - categories - len(reading.dates), "categorical": categories}
    kinds["date"] = len(reading.dates)
    task = f"classification with {table.n_classes} classes" if table.n_classes else "regression"
    columns = ", ".join(f"{number:,} {kind}" for kind, number in kinds.items() if number)
    parts = [f"{count(len(table.y), 'row')}, {count(table.x.shape[1], 'feature')} ({columns})"]
    parts.append(f"target {reading.target!r}, {task}")
    if reading.shifted:
        parts.append(f"shifted to fit float32: {_listed(list(map(repr, reading.shifted)))}")
    left_out = [f"identifier {name!r}" if name else "the unnamed index" for name in dict.fromkeys(reading.identifiers)]
    left_out += [f"the total on {place}" for place in reading.totals]
    left_out += [f"{count(reading.unlabelled, 'row')} without a label"] if reading.unlabelled else []
    if left_out:
        parts.append(f"left out: {', '.join(left_out)}")
    return f"Read {table.name}: {'; '.join(parts)}"


def _listed(names: list[str]) -> str:
    more = f" and {len(names) - MOST_LISTED:,} more" if len(names) > MOST_LISTED else ""
    return ", ".join(names[:MOST_LISTED]) + more


def _parse_kinds(
    context: click.Context, option: click.Parameter, values: tuple[str, ...]
) -> str | dict[str, str] | None:
    choice = click.Choice(["classes", "quantity"])
    kinds = {table: choice(kind, option, context) for table, _, kind in (value.rpartition("=") for value in values)}
    if "" in kinds and len(kinds) > 1:
        raise click.BadParameter("give one kind for all tables, or name the table each time")
    return kinds.get("") or kinds or None
