"""`factory probe`"""

import json
from pathlib import Path
from typing import Any

import click

from factory.cli import study_options as options
from factory.cli.table_options import table_options


@click.command("probe")
@click.argument(
    "paths",
    metavar="CHECKPOINT...",
    nargs=-1,
    required=True,
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
)
@options.needs_study_extra("torch")
@table_options
@click.option("--tables", "names", metavar="NAMES", help=options.TABLES_HELP)
@options.protocol_options
@options.device_option
@options.threads_option
@options.json_option
def command(
    paths: tuple[Path, ...],
    tables: list[Any],
    names: str | None,
    protocol_changes: dict[str, Any],
    device: str | None,
    threads: int,
    as_json: bool,
) -> None:
    """Probe every layer of trained learners.

    A logistic regression reads the class from each layer. An untrained learner is the control.
    """
    from factory.study.evaluation.probe import probe_all
    from factory.study.learners.runtime import prepare
    from factory.study.presets import with_changes
    from factory.study.scoring.subsets import named
    from factory.study.training.checkpoint import Checkpoint
    from factory.words import count

    checkpoints = {str(path): Checkpoint.load(path) for path in paths}
    protocol = with_changes(checkpoints[str(paths[0])].protocol, **protocol_changes)
    tables = tables if names is None else named(tables, names)
    result = probe_all(checkpoints, tables, protocol, prepare(device, threads))
    options.note_left_out((table.name for table in tables if table.name not in result["tables"]), "classification")
    if as_json:
        click.echo(json.dumps({"protocol": protocol.model_dump()} | result, indent=2))
        return
    layers = [f"L{depth}" for depth in range(1, checkpoints[str(paths[0])].training.layers + 1)]
    mean = f"Mean of {count(len(result['tables']), 'table')}", result["mean"]
    for title, models in [*result["tables"].items(), mean]:
        options.print_table(f"{title}: probe accuracy", ["Model", *layers], ([n, *row] for n, row in models.items()))
