"""Tells the user how to remake a release with the code that made it."""

import itertools
import os
import shlex
from pathlib import Path

import click

from factory.build.code.fresh import FRESH_VARIABLE, needed_version
from manifests import Release


def print_how_to_remake(release: Release) -> None:
    if os.environ.get(FRESH_VARIABLE):
        return
    if not release.manifest.code:
        click.echo(f"The release stores no code. Remaking it needs {needed_version(release.manifest)}.")
        return
    names = (f"remade-{number}" if number > 1 else "remade" for number in itertools.count(1))
    out = next(name for name in names if not Path(name).exists())
    manifest = release.storage.locate(release.manifest_path)
    click.echo("If you trust the release, this runs the code that made it in a fresh environment, and remakes it:")
    click.echo("  " + shlex.join(["factory", "rebuild", manifest, "--out", out, "--stored-code", "--trust-code"]))
    if release.storage.hides_credentials:
        click.echo("Add the password or the signed query to its URL. They are never printed.")
