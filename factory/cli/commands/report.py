"""`factory report`"""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from factory.cli import study_options as options
from factory.cli.commands.align import print_likeness
from factory.cli.table_options import table_options


@click.command("report")
@click.argument("locations", metavar="RELEASE...", nargs=-1, required=True)
@options.needs_study_extra("jinja2")
@table_options
@click.option("--out", type=click.Path(dir_okay=False, path_type=Path), default="report.html", help="The page.")
@click.option("--seed", type=click.IntRange(min=0), default=0, help="Chooses the episodes that are sampled.")
@click.option(
    "--tasks", type=options.COUNT, default=120, help="Episodes measured for depth. Three times as many are for texture."
)
@options.json_option
def command(locations: tuple[str, ...], tables: list[Any], out: Path, seed: int, tasks: int, as_json: bool) -> None:
    """Show releases beside real tables in one HTML page."""
    from factory.cli.traits import print_traits
    from factory.study.alignment.likeness import measure_likeness
    from factory.study.files import write_whole
    from factory.study.report import check_destination, render
    from factory.study.traits import traits_of_release, traits_of_tables
    from manifests import open_release

    check_destination(out)
    likeness = measure_likeness([open_release(location) for location in locations], tables, seed=seed)
    traits = [(entry.label, traits_of_release(entry.release, tasks, seed)) for entry in likeness.entries]
    traits.append(("real tables", traits_of_tables(tables, seed)))
    write_whole(out, render(likeness, traits).encode())
    if as_json:
        facts = likeness.as_json()
        for source, (_, measured) in zip([*facts["releases"], facts["real"]], traits, strict=True):
            source["traits"] = asdict(measured)
        click.echo(json.dumps({"report": str(out), **facts}, indent=2))
    else:
        print_traits(traits)
        print_likeness(likeness, by_table=False)
        click.echo(f"Wrote {out}")
