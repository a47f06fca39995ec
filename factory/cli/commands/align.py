"""`factory align`"""

import json
from typing import TYPE_CHECKING, Any

import click

from factory.cli import study_options as options
from factory.cli.table_options import table_options

if TYPE_CHECKING:
    from factory.study.alignment.likeness import Likeness


@click.command("align")
@click.argument("locations", metavar="RELEASE...", nargs=-1, required=True)
@table_options
@click.option("--iterations", type=click.IntRange(2, 100), default=10, help="Samples that the deviation is taken over.")
@click.option("--episodes", type=click.IntRange(1, 500), default=50, help="Episodes pooled in each sample.")
@click.option("--seed", type=click.IntRange(min=0), default=0, help="Chooses the samples.")
@options.json_option
def command(
    locations: tuple[str, ...], tables: list[Any], iterations: int, episodes: int, seed: int, as_json: bool
) -> None:
    """Score how much releases resemble real tables.

    It compares their marginals, correlations and difficulty.
    """
    from factory.study.alignment.likeness import measure_likeness
    from manifests import open_release

    likeness = measure_likeness([open_release(location) for location in locations], tables, iterations, episodes, seed)
    if as_json:
        click.echo(json.dumps(likeness.as_json(), indent=2))
    else:
        print_likeness(likeness, by_table=True)


def print_likeness(likeness: "Likeness", *, by_table: bool) -> None:
    from factory.study.difficulty import HEADINGS

    entries, names = likeness.entries, list(likeness.reference.structures)
    rows = [(name, entry.label, entry.by_table[name]) for name in names for entry in entries if by_table]
    if len(names) > 1 or not by_table:
        rows += [(f"mean of {len(names)}", entry.label, entry.mean) for entry in entries]
    options.print_table(
        f"Alignment: mean ± deviation over {likeness.iterations} iterations of {likeness.episodes} episodes",
        ["Real table", "Release", "Marginal", "Correlation", "Q"],
        ([name, label, *map(str, (scores.marginal, scores.correlation, scores.q))] for name, label, scores in rows),
    )
    profiles = [*((entry.label, entry.difficulty) for entry in entries), ("real tables", likeness.difficulty)]
    options.print_table(
        "Difficulty: the 10th / 50th / 90th percentile of the scores of extra trees",
        ["Source", *HEADINGS],
        ([label, *profile.cells()] for label, profile in profiles),
    )
