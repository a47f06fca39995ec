import json
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from manifests import Release


@click.command("inspect")
@click.argument("release")
@click.option("--episode", type=int, metavar="I", help="Describe this episode and its ω instead.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON: the manifest, or the episode's facts.")
def command(release: str, episode: int | None, as_json: bool) -> None:
    """Describe a release, or one of its episodes. Exits with 1 if shards are missing."""
    from factory.cli.describe import describe_episode, episode_facts
    from manifests import open_release

    opened = open_release(release)
    if episode is None:
        _inspect_release(opened, as_json)
    elif not 0 <= episode < len(opened):
        raise click.ClickException(f"{opened.uri} has episodes 0 to {len(opened) - 1}, and no episode {episode}")
    else:
        found = opened[episode]
        click.echo(json.dumps(episode_facts(found), indent=2) if as_json else describe_episode(found))


def _inspect_release(release: "Release", as_json: bool) -> None:
    from pydantic_core import to_json

    from factory.cli.describe import describe_release
    from factory.words import count
    from manifests.inventory import incomplete_shards

    manifest = release.manifest
    incomplete = incomplete_shards(release.storage, manifest)
    share = f"{len(incomplete):,} of {count(len(manifest.shards), 'shard')}" if incomplete else ""
    if as_json:
        click.echo(to_json(dict(manifest) | ({"incomplete_shards": incomplete} if incomplete else {}), indent=2))
    else:
        click.echo(describe_release(release, share))
    if incomplete:
        raise click.ClickException(f"{release.uri} lacks {share}: {_first_cause(release, incomplete[0])}")


def _first_cause(release: "Release", shard: int) -> str:
    from manifests import ReleaseError

    try:
        release[release.shard_starts[shard]]
    except ReleaseError as error:
        return str(error)
    return "it changed while it was being listed"
