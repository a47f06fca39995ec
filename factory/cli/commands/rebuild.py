from typing import TYPE_CHECKING, NoReturn

import click

from factory.cli.scheduling import (
    FORMATS,
    NotProven,
    mixed_numerics_option,
    resumable,
    scheduler_options,
    trust_code_option,
)
from factory.errors import FactoryError

if TYPE_CHECKING:
    from manifests import Release
    from manifests.schema import Format


@click.command("rebuild")
@click.argument("manifest")
@click.option("--out", required=True, metavar="DIR|URI", help="Where the remade release goes.")
@click.option("--format", type=FORMATS, help="How shards are stored.  [default: as in the manifest]")
@click.option(
    "--stored-code",
    is_flag=True,
    help="Use the code that the release stores, in a fresh environment. Needs pip's index.",
)
@trust_code_option
@scheduler_options
@mixed_numerics_option
def command(
    manifest: str,
    out: str,
    format: "Format | None",
    stored_code: bool,
    trust_code: bool,
    workers: int | None,
    ray: str | None,
    allow_mixed_numerics: bool,
) -> None:
    """Remake a release from its manifest, and confirm it.

    It exits with 1 if the content differs, and with 3 if it matches but some shards were reused rather than remade.
    """
    from factory.build.code.bundle import is_installed_code
    from factory.build.provenance import generator_differences
    from factory.build.rebuild import rebuild_release
    from factory.cli.describe import describe_summary
    from factory.cli.display import show_progress
    from factory.cli.remaking import print_how_to_remake
    from manifests import open_release

    release = open_release(manifest)
    if stored_code:
        given = {"out": out, "format": format, "workers": workers, "ray": ray}
        options = [f"--{name}={value}" for name, value in given.items() if value is not None]
        _use_stored_code(release, options + ["--allow-mixed-numerics"] * allow_mixed_numerics, trust_code, ray)
    original = release.manifest
    other_code = not is_installed_code(original)
    try:
        with resumable(), show_progress() as progress:
            summary, reasons = rebuild_release(
                release,
                out,
                format,
                workers,
                ray=ray,
                trust_code=trust_code,
                allow_mixed_numerics=allow_mixed_numerics,
                progress=progress,
            )
    except FactoryError:
        if original.code and (other_code or original.code.user_code):
            print_how_to_remake(release)
        raise
    if other_code or generator_differences(original.generator, summary.manifest.generator):
        print_how_to_remake(release)
    click.echo(describe_summary(summary))
    if reused := summary.manifest.episodes - summary.generated:
        raise NotProven(
            f"every content digest matches the manifest, but {reused:,} of the episodes were there already: "
            "to prove that all can be remade, choose an empty folder"
        )
    although = f", although {' and '.join(reasons)}" if reasons else ""
    click.echo(f"Every content digest matches the manifest{although}.")


def _use_stored_code(release: "Release", options: list[str], trust_code: bool, ray: str | None) -> NoReturn:
    from factory.build.code.fresh import rebuild_with_stored_code

    if not trust_code:
        raise FactoryError("--stored-code installs and runs the release's code: if you trust it, add --trust-code")
    if ray not in (None, "local"):
        raise FactoryError("--stored-code works on this machine alone: on a cluster, install that code on every node")
    if code := release.manifest.code:
        click.echo(f"Installing the release's code, which ran on Python {code.python}.", err=True)
    with resumable():
        raise SystemExit(rebuild_with_stored_code(release, options))
