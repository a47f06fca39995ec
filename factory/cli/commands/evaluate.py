"""`factory evaluate`"""

import json
from pathlib import Path
from typing import Any

import click

from factory.cli import study_options as options
from factory.cli.table_options import table_options
from factory.errors import require_extra


@click.command("evaluate")
@click.argument("path", metavar="CHECKPOINT", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@table_options
@click.option("--tables", "names", metavar="NAMES", help=options.TABLES_HELP)
@options.stressed_option
@click.option("--references/--no-references", default=True, help="Also fit a random forest and a linear model.")
@options.protocol_options
@options.device_option
@options.threads_option
@options.json_option
def command(
    path: Path,
    tables: list[Any],
    names: str | None,
    stressed: bool,
    references: bool,
    protocol_changes: dict[str, Any],
    device: str | None,
    threads: int,
    as_json: bool,
) -> None:
    """Score a trained learner on real tables.

    Beside it stand classical models and a shuffled-label control.
    """
    require_extra("study", "torch")
    from factory.study.learners.runtime import prepare
    from factory.study.presets import with_changes
    from factory.study.scoring.evaluate import evaluate
    from factory.study.scoring.subsets import named
    from factory.study.training.checkpoint import Checkpoint

    checkpoint = Checkpoint.load(path)
    protocol = with_changes(checkpoint.protocol, **protocol_changes)
    tables = tables if names is None else named(tables, names)
    results = evaluate(
        checkpoint, tables, protocol, prepare(device, threads), stressed=stressed, with_references=references
    )
    scored = {name for result in results for name in result["tables"]}
    skipped = [table.name for table in tables if table.name not in scored]
    if as_json:
        facts = {"checkpoint": str(path), "step": checkpoint.step, "protocol": protocol.model_dump()}
        click.echo(json.dumps(facts | {"results": results, "skipped": skipped}, indent=2))
        return
    click.echo(f"{path}, after {checkpoint.step:,} of {checkpoint.training.steps:,} steps")
    click.echo(f"Scored with {' '.join(f'--{name} {value}' for name, value in protocol)}\n")
    for result in results:
        _print(result)
    options.note_left_out(skipped, checkpoint.tasks[0])


def _print(result: dict[str, Any]) -> None:
    from factory.study.scoring.metrics import METRICS
    from factory.words import count

    metrics, (_, *others) = METRICS[result["task"]], result["mean"]
    headline = next(iter(metrics))
    title = f"{result['task'].capitalize()}, {result['condition']}"
    if result["condition"] in ("plain", "stressed"):
        options.print_table(
            f"{title}: the learner" + (f", and the {metrics[headline]} of the others" if others else ""),
            ["Table", *metrics.values(), *map(str.capitalize, others)],
            (
                [name, *row["learner"].values(), *(row[other][headline] for other in others)]
                for name, row in result["tables"].items()
            ),
        )
    options.print_table(
        f"{title}: mean of {count(len(result['tables']), 'table')}",
        ["Model", *metrics.values()],
        ([model, *scores.values()] for model, scores in result["mean"].items()),
    )
