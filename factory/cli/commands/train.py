"""`factory train`"""

import json
import time
from pathlib import Path
from typing import Any

import click

from factory.cli import study_options as options
from factory.errors import require_extra


@click.command("train")
@click.argument("releases", metavar="RELEASE...", nargs=-1, required=True)
@click.option(
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    help="The checkpoint to write or resume.  [default: checkpoints/RELEASE-PRESET-seedSEED.pt]",
)
@options.preset_option
@options.training_options
@click.option("--episodes", type=options.COUNT, help="Use only the first episodes of each release.  [default: all]")
@click.option("--seed", default=0, help="Seeds the weights, the order and the permutations.")
@click.option(
    "--allow-changed-code", is_flag=True, help="Resume even though the training code or a library has changed."
)
@options.device_option
@options.threads_option
@options.json_option
def command(
    releases: tuple[str, ...],
    out: Path | None,
    preset: str,
    training_changes: dict[str, Any],
    episodes: int | None,
    seed: int,
    allow_changed_code: bool,
    device: str | None,
    threads: int,
    as_json: bool,
) -> None:
    """Train a learner on one or more releases.

    Several are mixed equally. The same command resumes a stopped run.
    """
    require_extra("study", "torch")
    from statistics import fmean

    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress, TimeRemainingColumn

    from factory.study.learners.runtime import prepare
    from factory.study.presets import PRESETS, with_changes
    from factory.study.training.checkpoint import Checkpoint
    from factory.study.training.data import first_episodes
    from factory.study.training.train import train
    from manifests import open_release

    training = with_changes(PRESETS[preset].training, **training_changes, seed=seed)
    sources = [first_episodes(open_release(release), episodes) for release in releases]
    name = "+".join(Path(source.release.uri).name for source in sources)
    out = out or Path("checkpoints", f"{name}-{preset}-seed{seed}.pt")
    console, start = Console(stderr=True), time.monotonic()
    columns = "{task.description}", MofNCompleteColumn(), TimeRemainingColumn(), "left"
    live = console.is_terminal
    with Progress(*columns, console=console, transient=True, disable=not live, speed_estimate_period=600) as progress:

        def show(checkpoint: Checkpoint) -> None:
            if not progress.tasks:  # the first step pays for starting up, so the clock starts after it
                progress.add_task("", total=training.steps, completed=checkpoint.step, before=checkpoint.step - 1)
                if checkpoint.step > 1:
                    console.print(f"Resumed after step {checkpoint.step - 1:,}.", highlight=False)
            task = progress.tasks[0]
            progress.update(
                task.id, completed=checkpoint.step, description=f"loss {fmean(checkpoint.losses[-100:]):.3f}"
            )
            if not live and (checkpoint.step - task.fields["before"] == 5 or checkpoint.step % 250 == 0):
                console.print(progress.get_renderable())

        protocol, place = PRESETS[preset].protocol, prepare(device, threads)
        checkpoint = train(sources, training, protocol, out, place, show, allow_changed_code=allow_changed_code)
        if not progress.tasks:
            click.echo(f"{out} was finished already, so nothing was trained.", err=True)

    loss, seconds = fmean(checkpoint.losses[-100:]), time.monotonic() - start
    if as_json:
        facts = {"checkpoint": str(out), "tasks": checkpoint.tasks, "loss": loss, "seconds": seconds}
        click.echo(json.dumps(facts | {"training": training.model_dump()}, indent=2))
    else:
        row: list[str | float] = [
            str(out),
            " and ".join(checkpoint.tasks),
            f"{checkpoint.step:,}",
            loss,
            f"{seconds:.0f}",
        ]
        options.print_table(f"{preset} on {name}", ["Checkpoint", "Tasks", "Steps", "Loss", "Seconds"], [row])
