"""Finds the tasks whose depth and texture are measured, in a recipe, a release or real tables."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from factory.errors import FactoryError
from factory.prior.identity import PRIOR_VERSION
from factory.prior.pipeline import generate
from factory.prior.streams import keyed_rng
from factory.recipes import Recipe, load_recipe
from factory.recipes.schema import named_modules, parse_recipe
from factory.study.sampling import at_most, observed_cells
from factory.study.scoring.cuts import Cut
from factory.study.tables import RealTable
from factory.study.traits import depth, texture
from manifests import Episode, Release

TASKS = 120  # for depth
TEXTURES_PER_TASK = 3  # texture is cheap to measure, and its last share counts the binary tasks alone
HEADINGS = {"Depth": depth.HEADINGS, "Texture": texture.HEADINGS}

_ANY_SHAPE = {"task": "classification", "support": depth.LARGE_SUPPORT / depth.ROWS, "block": 1}
_DEPTH_SHAPE = _ANY_SHAPE | {"rows": depth.ROWS, "features": (3, depth.MAX_FEATURES), "classes": 2}
_TEXTURE_SHAPE = _ANY_SHAPE | {"rows": texture.ROWS, "features": (3, 50)}

Measure = Callable[[Cut, np.random.Generator], dict[str, float]]


@dataclass(frozen=True)
class Traits:
    """Three shares of depth and six of texture.

    Args:
        shares: By the keys in `HEADINGS`. A share is None where no task was fit to measure it.
        counts: How many tasks each share is taken over.
        note: Why a release was measured on its own episodes, if it was.
    """

    shares: dict[str, float | None]
    counts: dict[str, int]
    note: str = ""

    def cell(self, key: str) -> str:
        """A share and its count, as text."""
        return "–" if self.shares[key] is None else f"{self.shares[key]:.0%} of {self.counts[key]}"


def traits_of_recipe(recipe: str | os.PathLike[str] | Recipe, tasks: int = TASKS, seed: int = 0) -> Traits:
    """Measure fresh episodes of the shapes that the measures are defined at, spread over any curriculum.

    Args:
        recipe: A variant's name, a recipe file or a loaded recipe.
        tasks: How many episodes are measured for depth. Three times as many are for texture.
        seed: Decides the episodes, and the rows that are taken from them.
    """
    recipe = recipe if isinstance(recipe, Recipe) else load_recipe(recipe)
    return _of_fresh_episodes(recipe, recipe.curriculum.horizon if recipe.curriculum else 0, tasks, seed)


def traits_of_release(release: Release, tasks: int = TASKS, seed: int = 0) -> Traits:
    """Measure the release's recipe. If that needs a user's code or another prior version, measure its own episodes.

    Args:
        release: From `open_release`.
        tasks: As for `traits_of_recipe`, and likewise `seed`.
    """
    try:
        return _of_fresh_episodes(_built_in_recipe(release), len(release), tasks, seed)
    except FactoryError as error:
        reason = str(error)
    indices = sorted(at_most(np.arange(len(release)), TEXTURES_PER_TASK * tasks, keyed_rng(seed, "traits")).tolist())
    stored = (_as_task(episode) for index in indices if (episode := release[index]).n_classes)
    traits = _measure([(stored, [depth.depth_of, texture.texture_of])], seed)
    return replace(traits, note=f"measured on its stored episodes, whatever their shape, since {reason}")


def traits_of_tables(tables: Sequence[RealTable], seed: int = 0) -> Traits:
    """Measure the classification tables. Depth is that of the binary ones with at least 4,096 rows.

    Args:
        tables: From `load_tables`.
        seed: Decides the rows and columns that are taken from them.
    """

    def shuffled(table: RealTable) -> Cut:
        rows = keyed_rng(seed, f"traits of {table.digest}").permutation(len(table.y))[: depth.ROWS]
        return Cut(table.x[rows], table.y[rows], depth.LARGE_SUPPORT, table.n_classes, table.categorical)

    tasks = (shuffled(table) for table in tables if table.n_classes)
    return _measure([(tasks, [depth.depth_of, texture.texture_of])], seed)


def _built_in_recipe(release: Release) -> Recipe:
    if modules := named_modules(release.manifest.recipe):  # reading a release runs no code that it names
        raise FactoryError(f"making new ones would run {', '.join(modules)}")
    if (version := release.manifest.generator.prior_version) != PRIOR_VERSION:
        raise FactoryError(f"it is of prior version {version}, not {PRIOR_VERSION}")
    return parse_recipe(release.manifest.recipe)


def _of_fresh_episodes(recipe: Recipe, length: int, tasks: int, seed: int) -> Traits:
    """The episodes are spread over the first `length`."""
    recipe.maker.check_installed()

    def episodes(shape: dict[str, Any], count: int) -> Iterator[Cut]:
        reshaped = parse_recipe(recipe.model_dump() | {"shape": {"classes": recipe.shape.classes} | shape})
        indices = (number * max(length, count) // count for number in range(count))
        return (_as_task(generate(reshaped, seed, index)[0]) for index in indices)

    for_depth, for_texture = episodes(_DEPTH_SHAPE, tasks), episodes(_TEXTURE_SHAPE, TEXTURES_PER_TASK * tasks)
    return _measure([(for_depth, [depth.depth_of]), (for_texture, [texture.texture_of])], seed)


def _as_task(episode: Episode) -> Cut:
    nominal = np.array(episode.column_types) == "nominal"
    return Cut(observed_cells(episode), episode.y, episode.n_support, episode.n_classes, nominal)


def _measure(samples: Iterable[tuple[Iterable[Cut], Sequence[Measure]]], seed: int) -> Traits:
    """Each sample is some tasks and the measures to take of them. One task is in memory at a time."""
    found = defaultdict[str, list[float]](list)
    with threadpool_limits(1):  # the fits are too small to share
        for tasks, measures in samples:
            for task in tasks:
                for measure in measures:
                    for key, value in measure(task, keyed_rng(seed, "traits")).items():
                        found[key].append(value)
    keys = [key for headings in HEADINGS.values() for key in headings]
    shares = {key: float(np.mean(found[key])) if found[key] else None for key in keys}
    return Traits(shares, {key: len(found[key]) for key in keys})
