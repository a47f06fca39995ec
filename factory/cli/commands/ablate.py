"""`factory ablate`"""

import json
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any

import click

from factory.cli import study_options as options
from factory.cli.table_options import table_options


@click.command("ablate")
@click.argument("labels", metavar="PRIOR...", nargs=-1, required=True)
@click.option("--baseline", metavar="PRIOR", help="What the others are compared with.  [default: the first]")
@click.option("--seeds", type=options.COUNT, default=3, help="Runs of each prior, each on a release of its own.")
@click.option("--first-seed", type=click.IntRange(min=0), default=0, help="The seeds count up from this one.")
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    default="ablations",
    help="The folder that keeps releases, checkpoints and scores for later runs.",
)
@click.option("--keep-releases", is_flag=True, help="Reuse releases even though the generator's code has changed.")
@options.preset_option
@options.training_options
@click.option("--episodes", type=options.COUNT, help="Episodes a run trains on.  [default: steps × batch size]")
@click.option(
    "--task",
    type=click.Choice(["classification", "regression", "mixed"]),
    help="What is trained and scored.  [default: the recipes']",
)
@click.option("--rows", metavar="LOW:HIGH", help="Rows of an episode.  [default: a recipe's own, or the preset's]")
@click.option(
    "--features", metavar="LOW:HIGH", help="Features of an episode.  [default: a recipe's own, or the preset's]"
)
@click.option(
    "--support", metavar="LOW:HIGH", help="Share of support rows.  [default: a recipe's own, or the preset's]"
)
@click.option("--set", "settings", multiple=True, metavar="KEY=VALUE", help="Change a key of every recipe. Repeatable.")
@options.needs_study_extra("torch")
@table_options
@click.option("--tables", "groups", multiple=True, metavar="NAMES", help=f"{options.TABLES_HELP} Repeat for groups.")
@options.stressed_option
@options.time_ordered_option
@click.option("--curves/--no-curves", default=True, help="Also score each learner during its training.")
@options.protocol_options
@click.option(
    "--workers", type=options.COUNT, help="Runs at a time, with one thread each.  [default: one per GPU or core]"
)
@options.device_option
@options.json_option
def command(
    labels: tuple[str, ...],
    baseline: str | None,
    seeds: int,
    first_seed: int,
    out: Path,
    keep_releases: bool,
    preset: str,
    training_changes: dict[str, Any],
    episodes: int | None,
    settings: tuple[str, ...],
    tables: list[Any],
    groups: tuple[str, ...],
    stressed: bool,
    time_ordered: bool,
    curves: bool,
    protocol_changes: dict[str, Any],
    workers: int | None,
    device: str | None,
    as_json: bool,
    **shape: str | None,
) -> None:
    """Compare priors by the learners that they train. The same command resumes, and reuses what is finished.

    A PRIOR is a variant or a recipe file. PRIOR@STEPS gives it a budget of its own.
    """
    from factory.cli.comparison import print_comparison
    from factory.study.ablation.ablate import Ablation
    from factory.study.ablation.arms import plan_arms, scorable
    from factory.study.ablation.comparison import compare
    from factory.study.ablation.workspace import Workspace
    from factory.study.evaluation.nonlinearity import nonlinear_names
    from factory.study.evaluation.on_tables import time_order_notes
    from factory.study.presets import PRESETS, with_changes
    from factory.study.scoring.cuts import coverage
    from factory.study.scoring.metrics import conditions
    from factory.study.scoring.subsets import named

    chosen, baseline = PRESETS[preset], baseline or labels[0]
    training = with_changes(chosen.training, **training_changes)
    protocol = with_changes(chosen.protocol, **protocol_changes, time_ordered=time_ordered)
    settings += tuple(f"shape.{key}={value}" for key, value in shape.items() if value is not None)
    arms, deciding = plan_arms(list(dict.fromkeys([baseline, *labels])), settings, chosen.sizes, training, episodes)
    asked = {names: named(tables, names) for names in groups} or {"all": tables}
    subsets = {names: scorable(arms, group) for names, group in asked.items()}
    wanted = list(dict.fromkeys(table for subset in subsets.values() for table in subset))
    seed_list = list(range(first_seed, first_seed + seeds))
    ablation = Ablation(Workspace(out, keep_releases), wanted, protocol, conditions(stressed), device, curves)
    unused = dict.fromkeys(table.name for group in asked.values() for table in group if table not in wanted)
    options.note_left_out(unused, arms[0].recipe.shape.task)
    covered = {table.name: coverage(table, protocol) for table in wanted}
    for note in time_order_notes(covered, protocol):
        click.echo(note, err=True)
    sizes = arms[0].recipe.shape.model_dump(include=set(chosen.sizes))
    _announce_sizes(sizes, deciding)
    outcomes = _collect(ablation.run(arms, seed_list, workers), [arm.label for arm in arms], seeds)
    results = compare(outcomes, baseline, subsets, nonlinear_names(wanted))
    if not as_json:
        for result in results:
            print_comparison(result, baseline)
        return
    runs = {
        arm.label: {
            "training": arm.training.model_dump(exclude={"seed"}),
            "episodes": arm.episodes,
            "releases": [outcome.release for outcome in outcomes[arm.label]],
            "checkpoints": [str(outcome.checkpoint) for outcome in outcomes[arm.label]],
            "runtimes": [outcome.runtime for outcome in outcomes[arm.label]],
        }
        for arm in arms
    }
    facts = {"baseline": baseline, "seeds": seed_list, "shape": sizes, "protocol": protocol.model_dump()}
    click.echo(json.dumps(facts | {"runs": runs, "results": results, "coverage": covered}, indent=2))


def _announce_sizes(sizes: dict[str, tuple[float, float]], deciding: dict[str, str]) -> None:
    parts = (
        f"--{key} {':'.join(map(str, dict.fromkeys(ends)))}" + (f" (from {deciding[key]})" if key in deciding else "")
        for key, ends in sizes.items()
    )
    click.echo(f"Every prior is built with {' '.join(parts)}", err=True)


def _collect(finishing: Iterable[Any], labels: list[str], seeds: int) -> dict[str, list[Any]]:
    """Announce each run as it finishes, and return each label's in order of seed."""
    total, done = len(labels) * seeds, []
    click.echo(f"[0/{total}] building, training and scoring", err=True)
    for outcome in finishing:
        done.append(outcome)
        scores = _headlines(next(iter(outcome.scores.values())).values())
        name = f"{outcome.label}, seed {outcome.seed}"
        click.echo(f"[{len(done)}/{total}] {name}: {scores} in {outcome.seconds:.0f} s, {outcome.checkpoint}", err=True)
    done.sort(key=lambda outcome: outcome.seed)
    return {label: [outcome for outcome in done if outcome.label == label] for label in labels}


def _headlines(scores: Collection[dict[str, float]]) -> str:
    from statistics import fmean

    from factory.study.scoring.metrics import MAIN_METRICS, METRICS

    headings = {name: METRICS[task][name] for task, names in MAIN_METRICS.items() for name in names}
    found = {heading: [one[name] for one in scores if name in one] for name, heading in headings.items()}
    return ", ".join(f"{heading} {fmean(values):.4f}" for heading, values in found.items() if values)
