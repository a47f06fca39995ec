"""Prints the depth and texture of priors and real tables."""

from collections.abc import Sequence

import click

from factory.cli.study_options import print_table
from factory.study.traits import HEADINGS, Traits


def print_traits(sources: Sequence[tuple[str, Traits]]) -> None:
    """One column per source, under its label."""
    for title, headings in HEADINGS.items():
        print_table(
            f"{title}: each share, and the number of tasks that it is taken over",
            ["", *(label for label, _ in sources)],
            ([heading, *(traits.cell(key) for _, traits in sources)] for key, heading in headings.items()),
        )
    for label, traits in sources:
        if traits.note:
            click.echo(f"{label} is {traits.note}.", err=True)
