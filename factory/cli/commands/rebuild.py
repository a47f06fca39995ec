from typing import TYPE_CHECKING

import click

from factory.cli.scheduling import (
    FORMATS,
    NotProven,
    mixed_numerics_option,
    resumable,
    scheduler_options,
    trust_code_option,
)

if TYPE_CHECKING:
    from manifests.schema import Format


@click.command("rebuild")
@click.argument("manifest")
@click.option("--out", required=True, metavar="DIR|URI", help="Where the remade release goes.")
@click.option("--format", type=FORMATS, help="How shards are stored.  [default: as in the manifest]")
@trust_code_option
@scheduler_options
@mixed_numerics_option
def command(
    manifest: str,
    out: str,
    format: "Format | None",
    trust_code: bool,
    workers: int | None,
    ray: str | None,
    allow_mixed_numerics: bool,
) -> None:
    """Remake a release from its manifest, and confirm it.

    It exits with 1 if the content differs, and with 3 if it matches but some shards were reused rather than remade.
    """
    from factory.build.rebuild import rebuild_release
    from factory.cli.describe import describe_summary
    from factory.cli.display import show_progress

    with resumable(), show_progress() as progress:
        summary, reasons = rebuild_release(
            manifest,
            out,
            format,
            workers,
            ray=ray,
            trust_code=trust_code,
            allow_mixed_numerics=allow_mixed_numerics,
            progress=progress,
        )
    click.echo(describe_summary(summary))
    if reused := summary.manifest.episodes - summary.generated:
        raise NotProven(
            f"every content digest matches the manifest, but {reused:,} of the episodes were there already: "
            "to prove that all can be remade, choose an empty folder"
        )
    although = f", although {' and '.join(reasons)}" if reasons else ""
    click.echo(f"Every content digest matches the manifest{although}.")
