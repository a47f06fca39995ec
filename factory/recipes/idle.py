"""Finds settings that would silently do nothing."""

from typing import Any

from factory.errors import FactoryError
from factory.recipes.schema import GROUPS, Recipe


def refuse_idle_settings(recipe: Recipe, layers: list[dict[str, Any]]) -> None:
    """A module may be off with settings of its own only if some layer switched it off by name."""
    if recipe.curriculum and not any(ranges.on for group in GROUPS for _, ranges in getattr(recipe, group)):
        raise FactoryError("a curriculum would do nothing, as every realism and shift module is off: choose a profile")
    for group in GROUPS:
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


def _table(layer: dict[str, Any], key: str) -> dict[str, Any]:
    return layer[key] if isinstance(layer.get(key), dict) else {}
