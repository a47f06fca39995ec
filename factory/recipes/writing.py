"""Writes a short recipe file that extends another."""

import functools
import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import tomli_w

from factory.errors import FactoryError
from factory.recipes.layers import Layer
from factory.recipes.loading import load_recipe, parse_settings, variant_names
from factory.recipes.schema import Recipe, section_at

_LABELS = {"name", "description"}


class DerivedRecipe:
    """A recipe file that is still to be written. Making one checks that it can be, before any work is spent on it.

    Args:
        path: Where it goes. An existing file is refused.
        source: The variant or file that it extends.
        settings: Changes to that, each KEY=VALUE as for `--set`. The file holds them.
    """

    def __init__(self, path: Path, source: str | os.PathLike[str], settings: Sequence[str]) -> None:
        if os.path.lexists(path):
            raise FactoryError(f"{path} exists: remove it, or choose another file with --out")
        self.path, self._source, self.base = path, source, load_recipe(source, settings)
        self._stated = dict(item for setting in parse_settings(settings) for item in _stated(self.base, *setting))
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            draft = Path(folder, path.name)
            draft.write_text(self._text(draft.parent, {}, ()), encoding="utf-8")
            if load_recipe(draft).model_dump(exclude=_LABELS) != self.base.model_dump(exclude=_LABELS):
                raise FactoryError("these settings mean something else in a file: put them in a recipe of their own")

    def write(self, values: Mapping[str, Any], comments: Sequence[str]) -> None:
        """Create the file, with `values` at their dotted keys, under one line for each of the `comments`."""
        with self.path.open("x", encoding="utf-8") as file:
            file.write(self._text(self.path.parent, values, comments))

    def _text(self, folder: Path, values: Mapping[str, Any], comments: Sequence[str]) -> str:
        changes = dict(self._stated)
        for key, value in values.items():
            stated = changes.get(path := tuple(key.split(".")))
            # A weight of 0 may be what says that a plugin goes unused on purpose.
            changes[path] = stated | value if isinstance(stated, dict) else value
        layer: Layer = {"extends": self._reference_from(folder)}
        for (*sections, last), value in changes.items():
            functools.reduce(lambda table, name: table.setdefault(name, {}), sections, layer)[last] = value
        header = "".join(f"# {_printable(line)}".rstrip() + "\n" for line in comments)
        return f"{header}\n{tomli_w.dumps(layer)}"

    def _reference_from(self, folder: Path) -> str:
        if self._source in variant_names():
            return str(self._source)
        source = Path(self._source)
        relative = os.path.relpath(source.parent.resolve() / source.name, folder.resolve())
        return f"./{relative}" if relative in variant_names() else relative


def _stated(recipe: Recipe, path: tuple[str, ...], value: Any) -> Iterator[tuple[tuple[str, ...], Any]]:
    """The keys that a setting touches, with their final values. One weight stands for its whole table."""
    if path[0] == "curriculum" and recipe.curriculum is None:
        yield ("curriculum",), False
    elif section_at(type(recipe), path):
        for key, inner in value.items() if isinstance(value, dict) else ():
            yield from _stated(recipe, (*path, key), inner)
    elif not section_at(type(recipe), path[:-1]):
        yield from _stated(recipe, path[:-1], None)
    else:
        yield path, getattr(functools.reduce(getattr, path[:-1], recipe), path[-1], value)  # a profile is not kept


def _printable(text: str) -> str:
    """A line break would end the comment, and TOML allows no other control character in one."""
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)
