"""`factory reweight`"""

import contextlib
import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from factory.cli import study_options as options
from factory.cli.options import recipe_source_options

if TYPE_CHECKING:
    from factory.study.reweighting.regret import Comparison
    from factory.study.reweighting.reweight import Move, Reweighting


@click.command("reweight")
@click.argument("model", metavar="CHECKPOINT|MODULE:NAME")
@recipe_source_options
@click.option("--out", type=Path, required=True, metavar="FILE.toml", help="The new recipe. It must not exist yet.")
@click.option("--episodes", type=options.COUNT, default=4000, help="Episodes to score. More find smaller differences.")
@click.option("--max-factor", type=float, default=2.0, help="The most that a weight is multiplied or divided by.")
@click.option("--seed", type=click.IntRange(min=0), default=0, help="Chooses the episodes.")
@options.device_option
@options.threads_option
@options.json_option
def command(
    model: str,
    source: str | Path,
    settings: list[str],
    out: Path,
    device: str | None,
    threads: int,
    as_json: bool,
    **request: Any,
) -> None:
    """Write a recipe with more of what a model is bad at.

    The model and a random forest are scored on the same episodes. The forest's lead is the model's regret, and weight
    goes to the groups of settings in which it is higher by more than noise.
    """
    from factory.cli.display import show_progress
    from factory.recipes.writing import DerivedRecipe
    from factory.study.evaluation.models import open_model
    from factory.study.reweighting.reweight import reweight

    file = DerivedRecipe(out, source, settings)
    options.prepare_model(model, device, threads)
    with show_progress() as progress, contextlib.redirect_stdout(sys.stderr):  # a model may print
        request["on_progress"] = lambda done, total: progress("Scoring", done, total)
        result = reweight(open_model(model, device=device), file.base, **request)
    flags = f"--episodes {request['episodes']} --max-factor {request['max_factor']:g} --seed {request['seed']}"
    account = [f"{file.base.name}, reweighted for {model} with {flags}", *_account(result)]
    click.echo(json.dumps(_as_json(result, out), indent=2) if as_json else "\n".join(account))
    file.write({move.key: move.after for move in result.moves}, account)
    for note in [*result.evaluation.notes, f"Wrote {out}"]:
        click.echo(note, err=True)


def _account(result: "Reweighting") -> Iterator[str]:
    """What moved and why, for the terminal and for the head of the file."""
    from factory.study.scoring.metrics import HEADLINES, METRICS
    from factory.words import count

    for row in result.evaluation.results:
        metric = METRICS[row["task"]][HEADLINES[row["task"]]]
        scores = f"the forest's {metric} is {row['forest']:.3f} and the model's {row['score']:.3f}"
        yield f"On {count(row['episodes'], row['task'] + ' episode')}, {scores}. Regret is the first minus the second."
    clear = [each for each in result.comparisons if each.pull]
    yield (
        f"Of {count(len(result.comparisons), 'group')} compared, {len(clear)} differed from the rest of their key "
        "by more than the 95% margin (±) that holds for all at once."
    )
    for move in result.moves:
        yield from ("", f"{move.key}: {_change(move)}", *(f"  {_reason(each)}" for each in move.reasons))
    moved = {move.key for move in result.moves}
    for each in clear:
        if each.key not in moved:
            yield from ("", f"{each.key} stays, since its move rounds to nothing", f"  {_reason(each)}")
    if not clear:
        margins = [each.margin for each in result.comparisons]
        narrowest = f" The narrowest margin was ±{min(margins):.3f}." if margins else ""
        yield from ("", f"Nothing moved.{narrowest} More --episodes find smaller differences.")


def _change(move: "Move") -> str:
    if isinstance(move.after, dict):
        named = dict.fromkeys(each.group for each in move.reasons)
        return ", ".join(f"{name} {move.before[name]:.1%} → {move.after[name]:.1%}" for name in named)
    return f"{json.dumps(move.before)} → {json.dumps(move.after)}"


def _reason(each: "Comparison") -> str:
    return (
        f"{each.group}: regret {each.regret:.3f} in {each.episodes:,} {each.task} episodes, and {each.others:.3f} in "
        f"the rest ({each.regret - each.others:+.3f} ± {each.margin:.3f})"
    )


def _as_json(result: "Reweighting", out: Path) -> dict[str, Any]:
    return result.evaluation.to_dict() | {
        "recipe": str(out),
        "moves": [{"key": move.key, "before": move.before, "after": move.after} for move in result.moves],
        "comparisons": [each._asdict() for each in result.comparisons],
    }
