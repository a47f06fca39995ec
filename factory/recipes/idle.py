"""Finds settings that would silently do nothing."""

from collections.abc import Iterator
from typing import Any

from factory.errors import FactoryError
from factory.prior.knobs import Knobs
from factory.prior.scm.model import Family, Mechanism
from factory.prior.table import GROUPS, Module
from factory.recipes.schema import Recipe


def refuse_idle_settings(recipe: Recipe, layers: list[dict[str, Any]]) -> None:
    """A module may be off with settings of its own only if some layer switched it off by name."""
    _refuse_idle_plugins(recipe, layers)
    if recipe.curriculum and not any(ranges.on for group in GROUPS for _, ranges in getattr(recipe, group)):
        raise FactoryError("a curriculum would do nothing, as every realism and shift module is off: choose a profile")
    for group in filter(recipe.maker.sections.__contains__, GROUPS):
        tuned: set[str] = set()
        switched: set[str] = set()
        for layer in layers:
            own, start = _table(layer, group), _table(_table(layer, "curriculum"), group)
            if "profile" in own:
                tuned.clear()
            tuned |= {name for keys in (own, start) for name in keys if _table(keys, name)}
            switched |= {name for name in own if "on" in _table(own, name)}
        for name in sorted(tuned - switched):
            if not getattr(getattr(recipe, group), name).on:
                key = f"{group}.{name}"
                raise FactoryError(f"{key} is off, so its settings would do nothing: add {key}.on=true")


def _refuse_idle_plugins(recipe: Recipe, layers: list[dict[str, Any]]) -> None:
    """A plugin may go unused only if some layer switched a part of it off by name, as an ablation does."""
    chosen, switched_off = recipe.chosen_parts(), {name for layer in layers for name in _switched_off(layer)}
    for plugin in recipe.plugins:
        parts = recipe.parts.by_plugin[plugin]
        if not any(part in chosen or part.name in switched_off for part in parts):
            ways = " or ".join(filter(None, map(_switch_for, parts)))
            raise FactoryError(f"the plugin {plugin} would do nothing, as none of its parts is on: add {ways}")


def _switch_for(part: type[Knobs]) -> str | None:
    if issubclass(part, Module):
        return f"{part.group}.{part.name}.on=true"
    if issubclass(part, Mechanism):
        return f"scm.hybrid.edges.{part.name}=50 with weight on scm.family.hybrid"
    return f"scm.family.{part.name}=50" if issubclass(part, Family) else None


def _switched_off(table: dict[str, Any]) -> Iterator[str]:
    """The names, at any depth, that have a weight of 0 or `on = false`."""
    for name, value in table.items():
        if (value.get("on") if isinstance(value, dict) else value) == 0:
            yield name
        if isinstance(value, dict):
            yield from _switched_off(value)


def _table(layer: dict[str, Any], key: str) -> dict[str, Any]:
    return layer[key] if isinstance(layer.get(key), dict) else {}
