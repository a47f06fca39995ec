"""The generator's headline figures as Markdown, in under six minutes on two idle cores."""

import click

from benchmarks import builds, commands, generators, schedulers

PARTS = ("start", "peers", "workers")


@click.command()
@click.option("--only", "parts", multiple=True, type=click.Choice(PARTS), default=PARTS)
@builds.seed_option
@builds.cpu_option
def main(parts: tuple[str, ...], seed: int, cpu: bool) -> None:
    """The start of a build, one worker beside Nori, and two workers beside one."""
    if "start" in parts:
        commands.starting(seed)
    if "peers" in parts:
        generators.compare(generators.CASES["headline"], seed, cpu)
    if "workers" in parts:
        schedulers.compare(("middling",), seed)


if __name__ == "__main__":
    main()
