import json

import click


@click.command("inspect")
@click.argument("release")
@click.option("--episode", type=int, metavar="I", help="Describe this episode and its ω instead.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON: the manifest, or the episode's facts.")
def command(release: str, episode: int | None, as_json: bool) -> None:
    """Describe a release, or one of its episodes."""
    from factory.cli.describe import describe_episode, describe_release, episode_facts
    from manifests import open_release

    opened = open_release(release)
    if episode is None:
        click.echo(opened.manifest.model_dump_json(indent=2) if as_json else describe_release(opened))
    elif not 0 <= episode < len(opened):
        raise click.ClickException(f"{opened.uri} has episodes 0 to {len(opened) - 1}, and no episode {episode}")
    else:
        found = opened[episode]
        click.echo(json.dumps(episode_facts(found), indent=2) if as_json else describe_episode(found))
