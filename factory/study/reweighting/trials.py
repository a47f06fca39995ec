"""Episodes in which every key is set to one of its groups at random.

ω alone would not do: it records a mixture or a span whole, the same in every task, and the graph prior has little else.
Since each key is assigned apart from the others, a difference between its groups is also that key's own effect.
"""

import functools
import operator
from collections.abc import Mapping, Sequence
from typing import Any

from cluster import Pool
from factory.errors import FactoryError, UnmetRecipeError
from factory.prior.draws import key_hash, unit_draw, weighted_name
from factory.prior.pipeline import generate
from factory.prior.streams import MAX_SEED, keyed_rng
from factory.recipes import Recipe, parse_recipe
from factory.study.reweighting.keys import Key, keys_of
from manifests import Episode

ASSIGNMENTS = 20  # tried for one episode, since quality control may accept no task of some settings


class Trials(Sequence[Episode]):
    """Independent episodes at the recipe's shapes, and at the end of its curriculum. Each is made when it is read."""

    def __init__(self, recipe: Recipe, tasks: Sequence[str], length: int, seed: int, pool: Pool) -> None:
        self._recipe, self._tasks, self._length, self._pool = recipe, tasks, length, pool
        # A model may have been trained on this recipe at a seed that people type, and must not meet those tasks again.
        self._seed = int(keyed_rng(seed, "trials").integers(MAX_SEED))
        self.keys: dict[str, list[Key]] = {task: keys_of(recipe, task) for task in tasks}
        if not any(self.keys.values()):
            raise FactoryError(
                f"{recipe.name} has nothing to reweight: no weights on two options, no range, and no module that "
                "only some tasks get"
            )
        self.assigned: dict[int, dict[str, str]] = {}  # for each episode that was read, the group's label by key

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, index: Any) -> Any:
        index = range(self._length)[index]
        task = self._tasks[index % len(self._tasks)]
        for attempt in range(ASSIGNMENTS):
            self.assigned[index], values = self._assign(self.keys[task], f"{self._seed}/{index}/trial{attempt}")
            shape = {"shape.task": task, "shape.block": 1, "shape.row_block": 1}
            recipe = with_values(self._recipe, values | shape | {"curriculum": None})
            try:
                return self._pool.submit(generate, recipe, self._seed, index).result()[0]
            except UnmetRecipeError as error:
                unmet = error
        raise unmet

    @staticmethod
    def _assign(keys: Sequence[Key], stream: str) -> tuple[dict[str, str], dict[str, Any]]:
        labels, values = {}, {}
        for key in keys:
            groups = key.groups()
            shares = {label: group.share for label, group in groups.items()}
            labels[key.name] = weighted_name(shares, unit_draw(key.name.encode(), key_hash(stream)))
            values[key.name] = groups[labels[key.name]].value
        return labels, values


def with_values(recipe: Recipe, values: Mapping[str, Any]) -> Recipe:
    """The recipe with other values at these dotted keys."""
    data = recipe.model_dump()
    for key, value in values.items():
        *sections, last = key.split(".")
        functools.reduce(operator.getitem, sections, data)[last] = value
    return parse_recipe(data)
