import os
import re
from typing import TYPE_CHECKING

import click

from factory.cli.options import recipe_options
from factory.cli.scheduling import FORMATS, mixed_numerics_option, resumable, scheduler_options

if TYPE_CHECKING:
    from factory.build.plan import Plan
    from factory.recipes import Recipe
    from manifests.schema import Format


def _as_bytes(_context: click.Context, _option: click.Parameter, text: str | None) -> int | None:
    from pydantic import ByteSize, TypeAdapter

    if text is None:
        return None
    if not re.fullmatch(r"[0-9]*\.?[0-9]+ ?([kmgt]i?)?b?", text, re.IGNORECASE):  # pydantic ignores what follows a size
        raise click.BadParameter(f"{text!r} is not a size such as 64MB, 1.5GB or 256MiB")
    return int(TypeAdapter(ByteSize).validate_python(text.upper().removesuffix("B") + "B"))


@click.command("build")
@recipe_options
@click.option("--n", type=int, default=40_000, help="Episodes in the release.")
@click.option(
    "--out", metavar="DIR|URI", help="A folder, or an s3://, gs:// or az:// URI.  [default: releases/NAME-seedSEED]"
)
@click.option("--seed", type=int, default=0, help="With the recipe, this decides every episode.")
@click.option("--format", type=FORMATS, default="parquet", help="How shards are stored.")
@click.option(
    "--shard-size",
    "shard_bytes",
    metavar="BYTES",
    callback=_as_bytes,
    help="The most in a shard, such as 64MB.  [default: shards grow with the release, to 300MB, or 1.1GB in Zarr]",
)
@click.option("--private-code", is_flag=True, help="Leave the source of your plugins and generator out of the release.")
@scheduler_options
@mixed_numerics_option
@click.option("--dry-run", is_flag=True, help="Print the plan with its size and time, and write nothing.")
def command(
    recipe: "Recipe",
    n: int,
    out: str | None,
    seed: int,
    format: "Format",
    shard_bytes: int | None,
    private_code: bool,
    workers: int | None,
    ray: str | None,
    allow_mixed_numerics: bool,
    dry_run: bool,
) -> None:
    """Generate a release of episodes.

    Running it again resumes a build or mends a damaged release. A larger --n adds a version.
    """
    from factory.build.driver import run_plan
    from factory.build.plan import plan_release
    from factory.cli.describe import curriculum_warning, describe_summary
    from factory.cli.display import show_progress

    plan = plan_release(recipe, n, out, seed, format, shard_bytes=shard_bytes, private_code=private_code)
    if dry_run:
        click.echo(_dry_run(plan, workers, on_ray=bool(ray or os.environ.get("RAY_ADDRESS"))))
        return
    if warning := curriculum_warning(plan):
        click.echo(f"Warning: {warning}.", err=True)
    with resumable(), show_progress() as progress:
        summary = run_plan(plan, workers, ray, allow_mixed_numerics, progress)
    click.echo(describe_summary(summary))


def _dry_run(plan: "Plan", workers: int | None, on_ray: bool) -> str:
    from cluster import usable_cpus
    from factory.build.timing import estimate_cost
    from factory.cli.describe import describe_plan, describe_time

    if not (shards := plan.shards_to_make()):
        return describe_plan(plan, shards, "nothing is left to generate")
    busy = min(workers or usable_cpus(), len(shards))
    cores = busy if on_ray else usable_cpus()  # Ray gives each task a core
    return describe_plan(plan, shards, describe_time(estimate_cost(plan, shards), busy, cores))
