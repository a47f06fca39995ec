"""`factory report`"""

import json
from pathlib import Path
from typing import Any

import click

from factory.cli import study_options as options
from factory.cli.commands.align import print_likeness
from factory.cli.table_options import table_options
from factory.errors import require_extra


@click.command("report")
@click.argument("locations", metavar="RELEASE...", nargs=-1, required=True)
@table_options
@click.option("--out", type=click.Path(dir_okay=False, path_type=Path), default="report.html", help="The page.")
@click.option("--seed", type=click.IntRange(min=0), default=0, help="Chooses the episodes that are sampled.")
@options.json_option
def command(locations: tuple[str, ...], tables: list[Any], out: Path, seed: int, as_json: bool) -> None:
    """Show releases beside real tables in one HTML page."""
    require_extra("study", "jinja2")
    from factory.study.alignment.likeness import measure_likeness
    from factory.study.files import write_whole
    from factory.study.report import check_destination, render
    from manifests import open_release

    check_destination(out)
    likeness = measure_likeness([open_release(location) for location in locations], tables, seed=seed)
    write_whole(out, render(likeness).encode())
    if as_json:
        click.echo(json.dumps({"report": str(out), **likeness.as_json()}, indent=2))
    else:
        print_likeness(likeness, by_table=False)
        click.echo(f"Wrote {out}")
