import click

from factory.cli.scheduling import scheduler_options


@click.command("verify")
@click.argument("release")
@click.option("--regenerate", type=click.IntRange(0), default=0, metavar="N", help="Also regenerate N episodes.")
@scheduler_options
def command(release: str, regenerate: int, workers: int | None, ray: str | None) -> None:
    """Check a release, and list all that is wrong.

    It checks files, hashes, counts and every episode.
    """
    from factory.build.verify import verify_release
    from factory.cli.display import show_progress
    from factory.words import count

    with show_progress() as progress:
        verdict = verify_release(release, regenerate, workers, ray=ray, progress=progress)
    uri, manifest = verdict.release.uri, verdict.release.manifest
    for line in verdict.problems + verdict.notes:
        click.echo(line)
    if verdict.problems:
        remedy = "running its build again remakes missing and damaged shards"
        raise click.ClickException(f"{uri} has {count(len(verdict.problems), 'problem')}: {remedy}")
    click.echo(f"{uri} is intact: {count(manifest.episodes, 'episode')} in {count(len(manifest.shards), 'shard')}.")
