"""The `factory` command."""

import importlib
import pkgutil
from typing import Any

import click

from factory.cli import commands
from factory.errors import FactoryError


class _Factory(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly when a pager or `head` closes the output
        except Exception as error:
            from cluster import SchedulerError  # imported late to keep --help quick
            from manifests import ReleaseError

            if isinstance(error, FactoryError | ReleaseError | SchedulerError | OSError):
                raise click.ClickException(str(error)) from error
            raise


@click.group(cls=_Factory, context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(package_name="episode-factory")
def main() -> None:
    """Build, check and judge synthetic pretraining data for tabular foundation models.

    \b
    Get data:        factory build --variant graph --n 2000
    Use your prior:  factory build --recipe mine.toml --n 2000
    Judge a prior:   factory ablate graph mine.toml

    An episode is one synthetic table, and a release is a folder of them. A recipe is a TOML file that sets their
    prior, and a variant is a built-in recipe.
    """


for _module in pkgutil.iter_modules(commands.__path__):
    main.add_command(importlib.import_module(f"{commands.__name__}.{_module.name}").command)
