import click

from factory.cli.scheduling import NotProven, scheduler_options, trust_code_option


@click.command("verify")
@click.argument("release")
@click.option("--regenerate", type=click.IntRange(0), default=0, metavar="N", help="Also regenerate N episodes.")
@trust_code_option
@scheduler_options
def command(release: str, regenerate: int, trust_code: bool, workers: int | None, ray: str | None) -> None:
    """Check a release, and list all that is wrong.

    It checks files, hashes, counts and every episode. It exits with 1 if anything is wrong, and with 3 if all is
    intact but --regenerate did not give the same episodes here.
    """
    from factory.build.verify import verify_release
    from factory.cli.display import show_progress
    from factory.cli.remaking import print_how_to_remake
    from factory.words import count

    with show_progress() as progress:
        verdict = verify_release(release, regenerate, workers, ray=ray, trust_code=trust_code, progress=progress)
    uri, manifest = verdict.release.uri, verdict.release.manifest
    for line in verdict.problems + verdict.notes:
        click.echo(line)
    if verdict.other_generator:
        print_how_to_remake(verdict.release)
    if verdict.problems:
        remedy = "running its build again remakes missing and damaged shards"
        raise click.ClickException(f"{uri} has {count(len(verdict.problems), 'problem')}: {remedy}")
    if verdict.unproven:
        raise NotProven(f"the files of {uri} match their hashes, but {verdict.unproven}")
    click.echo(f"{uri} is intact: {count(manifest.episodes, 'episode')} in {count(len(manifest.shards), 'shard')}.")
