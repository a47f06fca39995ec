"""The depth and texture of priors, beside those of real tables."""

import click

from factory.cli.traits import print_traits
from factory.study.tables import load_tables
from factory.study.traits import traits_of_recipe, traits_of_tables
from factory.study.traits.measure import TASKS


@click.command()
@click.argument("priors", metavar="VARIANT|RECIPE...", nargs=-1)
@click.option("--real", multiple=True, help="Real tables to measure too. Repeatable.")
@click.option("--tasks", default=TASKS, help="Episodes measured for depth. Three times as many are for texture.")
@click.option("--seed", default=0)
def main(priors: tuple[str, ...], real: tuple[str, ...], tasks: int, seed: int) -> None:
    """With no prior and no tables, it measures g2b, graph and tuned."""
    measured = {"real tables": traits_of_tables(load_tables(real), seed)} if real else {}
    for prior in priors or (() if real else ("g2b", "graph", "tuned")):
        measured[prior] = traits_of_recipe(prior, tasks, seed)
    print_traits(list(measured.items()))


if __name__ == "__main__":
    main()
