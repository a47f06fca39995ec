"""Turns the priors of an ablation into arms that can be compared fairly: of one episode size, and of one task."""

import json
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from factory.errors import FactoryError
from factory.recipes import Recipe, load_recipe
from factory.recipes.loading import shape_keys_in, stated_shape
from factory.study.presets import Training, check_size, with_changes
from factory.study.scoring.metrics import METRICS
from factory.study.scoring.subsets import of_tasks
from factory.study.tables import RealTable

_PLAIN_SIZES = {"log_rows": False, "feature_caps": []}  # these decide an episode's size too, and no preset sets them


class Arm(NamedTuple):
    """A prior and its training budget: one row of the comparison."""

    label: str
    recipe: Recipe
    training: Training
    episodes: int


def plan_arms(
    labels: Sequence[str], settings: Sequence[str], sizes: Mapping[str, str], training: Training, episodes: int | None
) -> tuple[list[Arm], dict[str, str]]:
    """The arms, and the label of the recipe that decided each size, where one did.

    A label is a variant or a recipe file, and after an @ its own number of steps. Each key of `sizes` has one value
    in all arms: that of `settings`, or else of the recipes that state it, or else of `sizes`.
    """
    if episodes is not None and episodes < training.batch_size:
        raise FactoryError(f"{episodes} episodes are fewer than one batch of {training.batch_size}")
    priors = {label: _split_label(label) for label in labels}
    stated = {label: stated_shape(source) for label, (source, _) in priors.items()}
    given = shape_keys_in(settings)
    open_sizes = {key: size for key, size in {**sizes, **_PLAIN_SIZES}.items() if key not in given}
    owners = {key: [label for label in labels if key in stated[label]] for key in open_sizes}
    deciding = {key: found[0] for key, found in owners.items() if found}
    arms = []
    for label, (source, steps) in priors.items():
        shared = {key: stated[deciding[key]][key] if key in deciding else size for key, size in open_sizes.items()}
        unstated = [f"shape.{key}={json.dumps(size)}" for key, size in shared.items() if key not in stated[label]]
        recipe, budget = load_recipe(source, [*unstated, *settings]), with_changes(training, steps=steps)
        recipe.maker.check_installed()
        for rows, features in recipe.shape.largest_tables():
            check_size(rows, features, budget)
        arms.append(Arm(label, recipe, budget, episodes or budget.steps * budget.batch_size))
    for key in open_sizes:
        if len({getattr(arm.recipe.shape, key) for arm in arms}) > 1:
            found = ", ".join(f"{stated[label][key]} in {label}" for label in owners[key])
            option = f"--{key}" if key in sizes else f"--set shape.{key}=VALUE"
            raise FactoryError(
                f"the recipes differ in shape.{key} ({found}), so their learners would get unequal budgets: "
                f"choose one for all with {option}"
            )
    return arms, deciding


def scorable(arms: Sequence[Arm], tables: Sequence[RealTable]) -> list[RealTable]:
    """The tables of the kind of task that the arms share."""
    kinds = {arm.recipe.shape.task for arm in arms}
    if len(kinds) > 1:
        raise FactoryError(f"the recipes make different tasks ({', '.join(sorted(kinds))}): choose one with --task")
    return of_tasks(tables, METRICS if kinds == {"mixed"} else kinds)


def _split_label(label: str) -> tuple[str, int | None]:
    source, at, steps = label.rpartition("@")
    return (source, int(steps)) if at and steps.isdecimal() else (label, None)
