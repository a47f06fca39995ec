"""The leakage tests, for a plugin's own test suite: `check_leakage("my_package")`."""

import os
from collections.abc import Callable, Iterable, Iterator
from typing import Any
from unittest import mock

import numpy as np

from factory.errors import FactoryError
from factory.prior.draws import Draws, Floats
from factory.prior.knobs import Knobs
from factory.prior.pipeline import generate
from factory.prior.registry import load_parts
from factory.prior.scm.model import Family, Mechanism
from factory.prior.table import Module
from factory.recipes import Recipe, load_recipe
from factory.recipes.user_code import import_as_saved

__all__ = ["check_leakage", "check_query_rows_are_independent", "check_support_ignores_query"]

SMALL_SHAPE = ("shape.rows=60:120", "shape.features=3:14", "shape.block=1", "shape.task=mixed")
EPISODES = 24
_ROW = -3  # the query row that is changed


def check_leakage(plugin: str | os.PathLike[str] | Recipe, episodes: int = EPISODES) -> None:
    """Raise AssertionError if anything is fitted on a query row.

    Args:
        plugin: A plugin's module, whose parts are each tested alone on small tables; or a recipe, loaded or as a file.
        episodes: How many episodes each test makes.
    """
    if isinstance(plugin, str) and not plugin.endswith(".toml"):
        import_as_saved(plugin)
        parts = load_parts((plugin,)).by_plugin[plugin]
        recipes = [recipe_of_part(part, [f'plugins=["{plugin}"]']) for part in parts if _can_run_alone(part)]
    else:
        recipes = [plugin if isinstance(plugin, Recipe) else load_recipe(plugin)]
    for recipe in recipes:
        check_support_ignores_query(recipe, episodes)
        check_query_rows_are_independent(recipe, episodes)


def recipe_of_part(part: type[Knobs], settings: Iterable[str] = ()) -> Recipe:
    """Small tasks that all use one module, mechanism or family."""
    key = f"{part.group}.{part.name}"
    if issubclass(part, Module):
        chosen = ["scm.family=mlp", f"{key}.on=true", f"{key}.p=1"]
    elif issubclass(part, Mechanism):
        chosen = ["scm.family=hybrid", f"scm.hybrid.edges={{{part.name}=1}}", "scm.hybrid.effects=3:6"]
    else:
        chosen = [f"scm.family={{{part.name}=1}}"]
    return load_recipe("g1a", [*SMALL_SHAPE, f"name={key}", *chosen, *settings])


def check_support_ignores_query(recipe: Recipe, episodes: int = EPISODES) -> None:
    """Redrawing the query must leave the support, ω and the rejections as they were.

    Args:
        recipe: A loaded recipe.
        episodes: How many episodes are compared.
    """
    _require_contract(recipe)
    for index in range(episodes):
        (first, first_rejections), (second, second_rejections) = (generate(recipe, 1, index, salt) for salt in (0, 1))
        n, where = first.n_support, f"{recipe.name}, episode {index}"
        changed = [
            *(name for name in ("x", "y", "missing") if _bits(first, name, n) != _bits(second, name, n)),
            *(name for name in _FACTS if getattr(first, name) != getattr(second, name)),
            *["rejections"] * (first_rejections != second_rejections),
        ]
        if changed:
            raise AssertionError(f"{where}: the support's {changed[0]} depends on the query rows")
        if np.array_equal(first.x[n:], second.x[n:]):
            raise AssertionError(f"{where}: the query was not redrawn, so per-row noise does not come from `draws`")


def check_query_rows_are_independent(recipe: Recipe, episodes: int = EPISODES) -> None:
    """Changing one query row must change no other row, or no earlier one if a part is `sequential`.

    Args:
        recipe: A loaded recipe.
        episodes: How many episodes are compared.
    """
    _require_contract(recipe)
    originals = [generate(recipe, 2, index)[0] for index in range(episodes)]
    sequential = {part.name for part in recipe.parts.all if part.sequential}
    moved = 0

    def with_one_row_changed(per_row: Callable[[Draws, int], Floats]) -> Callable[[Draws, int], Floats]:
        def changed_draws(draws: Draws, count: int) -> Floats:
            values = per_row(draws, count)
            values[:, _ROW] = (values[:, _ROW] + np.float32(0.37)) % 1
            return values

        return changed_draws

    with mock.patch.multiple(
        Draws, uniform=with_one_row_changed(Draws.uniform), normal=with_one_row_changed(Draws.normal)
    ):
        for original in originals:
            changed = generate(recipe, 2, original.index)[0]
            differs = (original.x != changed.x).any(1) | (original.y != changed.y)
            differs |= (original.missing != changed.missing).any(1)
            if differs[:_ROW].any() or (differs[_ROW + 1 :].any() and sequential.isdisjoint(_used(original.omega))):
                raise AssertionError(f"{recipe.name}, episode {original.index}: one query row changed another row")
            moved += differs[_ROW]
    if moved <= episodes / 2:
        raise AssertionError(f"{recipe.name}: rows ignore their noise, so it does not come from `draws`")


_FACTS = ("omega", "attempt", "n_classes", "column_types", "imputation")


def _bits(episode: Any, name: str, rows: int) -> bytes:
    return getattr(episode, name)[:rows].tobytes()


def _used(omega: dict[str, Any]) -> Iterator[str]:
    yield from (*omega["scm"], omega["scm"]["family"], *omega["realism"], *omega["shift"])
    yield from (edge[2] for edge in omega.get("causal_graph", {}).get("edges", ()))


def _can_run_alone(part: type[Knobs]) -> bool:
    return issubclass(part, Module | Mechanism | Family)


def _require_contract(recipe: Recipe) -> None:
    if "scm" not in recipe.maker.sections:
        raise FactoryError(f"{recipe.generator} draws support and query rows together, so it cannot be tested")
