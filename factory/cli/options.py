"""The options that choose a recipe."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

DEFAULT_VARIANT = "g2b"

_SHAPE_OPTIONS = {
    "shape": ("NAME", "stage1, stage2 or stage3 of TabICLv2's pretraining. The options below apply on top."),
    "task": ("KIND", "classification, regression or mixed.  [default: classification]"),
    "rows": ("LOW:HIGH", "Rows in an episode. A range is inclusive; one number fixes it.  [default: 512:1024]"),
    "features": ("LOW:HIGH", "Features in an episode.  [default: 3:50]"),
    "classes": ("LOW:HIGH", "Classes in a classification episode.  [default: 2:10]"),
    "support": ("LOW:HIGH", "The share of rows that are labelled context.  [default: 0.3:0.9]"),
    "block": ("N", "Consecutive episodes that share a shape.  [default: 32]"),
}
_OPTIONS = [
    click.option("--variant", metavar="NAME", help=f"One of `factory variants`.  [default: {DEFAULT_VARIANT}]"),
    click.option("--recipe", "path", type=Path, metavar="FILE.toml", help="Your own recipe, in place of a variant."),
    click.option("--set", "settings", multiple=True, metavar="KEY=VALUE", help="Change one recipe key. Repeatable."),
    *(click.option(f"--{name}", metavar=metavar, help=text) for name, (metavar, text) in _SHAPE_OPTIONS.items()),
]


def recipe_source_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options, and pass `command` the `source` and `settings` of `load_recipe` in their place."""

    @functools.wraps(command)
    def gathered(variant: str | None, path: Path | None, settings: tuple[str, ...], **arguments: Any) -> None:
        if variant and path:
            raise click.ClickException(f'give --variant or --recipe, not both: a recipe can say extends = "{variant}"')
        given = {name: value for name in _SHAPE_OPTIONS if (value := arguments.pop(name)) is not None}
        shape = [f"shape.{'profile' if name == 'shape' else name}={value}" for name, value in given.items()]
        command(source=path or variant or DEFAULT_VARIANT, settings=[*settings, *shape], **arguments)

    for option in reversed(_OPTIONS):
        gathered = option(gathered)
    return gathered


def recipe_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options, and pass `command` the resolved `recipe` in their place."""

    @recipe_source_options
    @functools.wraps(command)
    def resolved(source: str | Path, settings: list[str], **arguments: Any) -> None:
        from factory.recipes import load_recipe

        command(recipe=load_recipe(source, settings), **arguments)

    return resolved
