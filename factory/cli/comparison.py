"""Prints the result of an ablation."""

from collections.abc import Iterator
from typing import Any

from factory.cli.study_options import labelled_parts, print_table
from factory.study.ablation.outcome import CURVE_SHARES
from factory.study.scoring.metrics import HEADLINES, LOWER_IS_BETTER, MAIN_METRICS, METRICS
from factory.words import count


def print_comparison(result: dict[str, Any], baseline: str) -> None:
    """The scores, the differences from the baseline and the learning curves, of one task and condition."""
    task, reference = result["task"], result["entries"][baseline]
    title = f"{task.capitalize()}, {result['condition']}: {count(len(reference['tables']), 'table')}"
    print_table(
        f"{title} ({result['group']})",
        ["Prior", "Tables", *METRICS[task].values(), f"{METRICS[task][HEADLINES[task]]} by seed"],
        (
            [label, tables, *entry["mean"].values(), " ".join(f"{s:.3f}" for s in entry["by_seed"][HEADLINES[task]])]
            for label, tables, entry in _entries(result)
        ),
    )
    if len(result["entries"]) > 1:
        print_table(
            f"Δ is a prior's score minus that of {baseline}",
            ["Prior", "Tables", "Metric", "Δ", "95% over seeds", "95% over tables", "Tables won"],
            (
                [label, tables, METRICS[task][metric], *_difference_cells(entry["difference"][metric], metric)]
                for metric in MAIN_METRICS[task]
                for label, tables, entry in _entries(result)
                if entry["difference"]
            ),
        )
    if "curve" in reference:
        shares = [f"{share:.0%} of steps" for share in CURVE_SHARES]
        print_table(
            "Learning curves, on every third cut: score (Δ)",
            ["Prior", "Tables", "Metric", *shares, "Reaches the baseline's end by"],
            (
                [label, tables, METRICS[task][metric], *_curve_cells(entry, metric)]
                for metric in MAIN_METRICS[task]
                for label, tables, entry in _entries(result)
            ),
        )


def _entries(result: dict[str, Any]) -> Iterator[tuple[str, str, dict[str, Any]]]:
    for tables, part in labelled_parts(result).items():
        for label, entry in part["entries"].items():
            yield label, tables, entry


def _difference_cells(difference: dict[str, Any], metric: str) -> list[str]:
    spans = difference["over_seeds"], difference["over_tables"]
    intervals = ("{:+.4f} to {:+.4f}".format(*span) if span else "-" for span in spans)
    won = difference["tables_below" if metric in LOWER_IS_BETTER else "tables_above"]
    return [f"{difference['mean']:+.4f}", *intervals, str(won)]


def _curve_cells(entry: dict[str, Any], metric: str) -> Iterator[str]:
    for point in entry["curve"]:
        difference = f" ({point['difference'][metric]['mean']:+.4f})" if point["difference"] else ""
        yield f"{point['mean'][metric]:.4f}{difference}"
    step = entry["reaches_baseline_by"][metric]
    yield "never" if step is None else f"step {step:,}"
