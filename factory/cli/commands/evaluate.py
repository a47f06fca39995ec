"""`factory evaluate`"""

import contextlib
import json
import sys
from typing import Any

import click

from factory.cli import study_options as options
from factory.cli.table_options import table_options


@click.command("evaluate")
@click.argument("model", metavar="CHECKPOINT|MODULE:NAME")
@table_options
@click.option("--tables", "names", metavar="NAMES", help=options.TABLES_HELP)
@options.stressed_option
@options.time_ordered_option
@options.protocol_options
@click.option("--on", metavar="RELEASE", help="Score on this release's episodes, in place of real tables.")
@click.option("--by", multiple=True, metavar="OMEGA.KEY", help="Split by a setting, such as scm.family. Repeatable.")
@click.option("--episodes", type=options.COUNT, help="Episodes to sample from --on.  [default: 200]")
@click.option("--task", type=click.Choice(["classification", "regression"]), help="[default: the model's]")
@click.option("--references/--no-references", default=True, help="Also fit classical models.")
@options.device_option
@options.threads_option
@options.json_option
def command(
    model: str,
    tables: list[Any],
    names: str | None,
    protocol_changes: dict[str, Any],
    threads: int,
    as_json: bool,
    **request: Any,
) -> None:
    """Score a model on real tables, or on episodes.

    MODULE:NAME is anything with scikit-learn's fit and predict_proba or predict: an instance, a class or a function
    that makes one. Beside it stand classical models and, on real tables, a shuffled-label control.
    """
    from factory.cli.display import show_progress
    from factory.study.evaluation.evaluate import evaluate

    options.prepare_model(model, request["device"], threads)
    with contextlib.ExitStack() as stack:
        if request["on"] is not None:
            progress = stack.enter_context(show_progress())
            request["on_progress"] = lambda done, total: progress("Scoring", done, total)
        stack.enter_context(contextlib.redirect_stdout(sys.stderr))  # what a model prints must not break the JSON
        evaluation = evaluate(model, tables, tables=names, **protocol_changes, **request)
    report = evaluation.to_dict()
    if as_json:
        click.echo(json.dumps(report, indent=2))
    else:
        click.echo(model + (f", after {report['step']:,} of {report['steps']:,} steps" if "step" in report else ""))
        (_print_tables if request["on"] is None else _print_groups)(report, evaluation.model.role)
    for note in evaluation.notes:
        click.echo(note, err=True)


def _print_tables(report: dict[str, Any], role: str) -> None:
    from factory.study.scoring.metrics import MAIN_METRICS, METRICS
    from factory.words import count

    protocol = dict(report["protocol"])
    order = " --time-ordered" if protocol.pop("time_ordered") else ""
    click.echo(f"Scored with {' '.join(f'--{name} {value}' for name, value in protocol.items())}{order}\n")
    for result in report["results"]:
        metrics, main, (_, *others) = METRICS[result["task"]], MAIN_METRICS[result["task"]], result["mean"]
        title = f"{result['task'].capitalize()}, {result['condition']}"
        if result["condition"] in ("plain", "stressed"):
            rows = []
            for part, members in result["split"].items():
                for name in members["tables"]:
                    scores = result["tables"][name]
                    beside = (" / ".join(f"{scores[other][metric]:.4f}" for metric in main) for other in others)
                    rows.append([name, part, *scores[role].values(), *beside])
            shown = " / ".join(metrics[metric] for metric in main)
            options.print_table(
                f"{title}: the {role}" + (f", and the {shown} of the others" if others else ""),
                ["Table", "Part", *metrics.values(), *map(str.capitalize, others)],
                rows,
            )
        options.print_table(
            f"{title}: mean of {count(len(result['tables']), 'table')}",
            ["Model", "Tables", *metrics.values()],
            (
                [model, label, *scores.values()]
                for label, part in options.labelled_parts(result).items()
                for model, scores in part["mean"].items()
            ),
        )


def _print_groups(report: dict[str, Any], role: str) -> None:
    from factory.study.scoring.metrics import MAIN_METRICS, METRICS

    def estimate(mean: str, margin: float | None) -> str:
        return mean if margin is None else f"{mean} ± {margin:.3f}"

    def cells(row: dict[str, Any], metric: str) -> list[str]:
        score, prefix = ("score", "") if metric == row["metric"] else (metric, f"{metric}_")
        name = f"{row['by']}: {row['group']}" if row["by"] else row["group"]
        own = [name, f"{row['episodes']:,}", estimate(f"{row[score]:.3f}", row[f"{prefix}margin"])]
        if "gap" not in row:
            return own
        forest, gap, gap_margin = (row[prefix + key] for key in ("forest", "gap", "gap_margin"))
        return [*own, f"{forest:.3f}", estimate(f"{gap:+.3f}", gap_margin)]

    for task, metrics in MAIN_METRICS.items():
        for metric in metrics:
            if rows := [cells(row, metric) for row in report["results"] if row["task"] == task]:
                headings = ["Group", "Episodes", role.capitalize(), "Random forest", "Gap"][: len(rows[0])]
                options.print_table(f"{task.capitalize()}: mean {METRICS[task][metric]} ± 95% margin", headings, rows)
