"""The options and the printing that the commands around a learner share."""

import functools
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import click

from factory.errors import FactoryError, require_extra

Command = Callable[..., Any]
COUNT = click.IntRange(min=1)

device_option = click.option(
    "--device", type=click.Choice(["cpu", "cuda"]), help="Where the learner runs.  [default: cuda, if present]"
)
threads_option = click.option("--threads", type=COUNT, default=1, help="CPU threads. Large learners gain from more.")
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON instead of tables.")
stressed_option = click.option(
    "--stressed", is_flag=True, help="Score under covariate shift, a shortcut that flips, and missing cells."
)
time_ordered_option = click.option(
    "--time-ordered",
    is_flag=True,
    help="Take the context from a table's earlier rows, and the queries from later ones.",
)
TABLES_HELP = "Only these tables: names with commas, or @FILE with one name per line."


def needs_study_extra(module: str) -> Callable[[Command], Command]:
    """Put it above `table_options`, whose own advice names a smaller extra that would not be enough."""

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def checked(**arguments: Any) -> Any:
            require_extra("study", module)
            return command(**arguments)

        return checked

    return decorate


def _gathered(into: str, options: dict[str, tuple[Any, str]]) -> Callable[[Command], Command]:
    """Add options that override a preset, and pass them to the command as one dict. The preset checks their bounds."""

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def gather(**given: Any) -> Any:
            changes = {name: given.pop(name) for name in options}
            return command(**given, **{into: changes})

        for name, (kind, text) in reversed(options.items()):
            click.option(f"--{name.replace('_', '-')}", type=kind, help=f"{text}  [default: the preset's]")(gather)
        return gather

    return decorate


preset_option = click.option(
    "--preset",
    type=click.Choice(["quick", "nano", "long", "paper"]),
    default="quick",
    help="The learner and its budget: a small model, nanoTabPFN scaled to a CPU, the small model on longer tables "
    "and more steps, or nanoTabPFN as in the paper.",
)
training_options = _gathered(
    "training_changes",
    {
        "steps": (int, "Optimiser steps."),
        "batch_size": (int, "Episodes per step."),
        "layers": (int, "Transformer layers."),
        "width": (int, "The size of a cell's vector."),
        "heads": (int, "Attention heads."),
        "hidden": (int, "The hidden size of each MLP."),
        "optimiser": (click.Choice(["muon", "adamw"]), "What updates the matrices of the layers."),
        "rate": (float, "The peak learning rate."),
    },
)
protocol_options = _gathered(
    "protocol_changes",
    {
        "context": (int, "Labelled rows in a cut of a real table."),
        "queries": (int, "Rows to predict in a cut."),
        "columns": (int, "The most columns in a cut."),
        "cuts": (int, "Cuts of each table."),
    },
)


def prepare_model(model: str, device: str | None, threads: int) -> None:
    """Set up PyTorch if `model` is a checkpoint. An estimator is scored without it."""
    if Path(model).is_file():
        require_extra("study", "torch")
        from factory.study.learners.runtime import prepare

        prepare(device, threads)
    elif threads != 1:
        raise FactoryError(f"--threads is for a checkpoint, and there is no file {model}")


def note_left_out(names: Iterable[str], task: str) -> None:
    """A table's task is worked out from its target, so one that is passed over must not go unnoticed."""
    if listed := ", ".join(names):
        click.echo(f"Left out, since their task is not {task}: {listed}", err=True)


def labelled_parts(result: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """A result on all tables, on the nonlinear ones and on the rest, each under its name and count."""
    parts = {f"{name} ({len(part['tables'])})": part for name, part in result["split"].items()}
    total = sum(len(part["tables"]) for part in parts.values())
    if len(parts) == 1:  # it would repeat the whole
        return {f"all ({total}, {'all' if 'nonlinear' in result['split'] else 'none'} nonlinear)": result}
    return {f"all ({total})": result} | parts


def print_table(title: str, headings: Sequence[str], rows: Iterable[Sequence[str | float]]) -> None:
    """Numbers get four decimals. No cell is cut short or read as markup."""
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table

    columns = [Column(heading, justify="right" if place else "left") for place, heading in enumerate(headings)]
    table = Table(*columns, box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for row in rows:
        table.add_row(*(cell if isinstance(cell, str) else f"{cell:.4f}" for cell in row))
    Console(width=10_000, markup=False, emoji=False, highlight=False).print(title, table, "")
