"""Draws ω: every task-level choice of an episode."""

from typing import Any, TypeVar

from factory.prior.draws import unit_draw
from factory.prior.knobs import Knobs
from factory.prior.scm.families import Scm
from factory.prior.stages import MODULES
from factory.prior.table import Module
from factory.prior.target import Target
from factory.recipes.schema import GROUPS, Recipe

K = TypeVar("K", bound=Knobs)


class Omega:
    """Each value depends only on the recipe's range and on its own key, so no choice can disturb another."""

    def __init__(self, recipe: Recipe, seed: int, index: int, redraws: int, regression: bool) -> None:
        self._recipe, self._key, self._redraws = recipe, f"{seed}/{index}/omega{redraws}", redraws
        self._parts: dict[type[Knobs], Any] = {}
        self.progress = recipe.curriculum.progress(index) if recipe.curriculum else 1.0
        self.scm = self._draw(Scm, vars(recipe.scm))
        self.classes = None
        if not regression:
            self.classes = self._draw(Target, vars(recipe.target)).classes(recipe.shape.classes, f"{self._key}/classes")
        other_task = "classification" if regression else "regression"
        self.modules = {
            kind: module for kind in MODULES if kind.task != other_task and (module := self._draw_module(kind))
        }

    def part(self, kind: type[K]) -> K:
        """The values of one part of the SCM. Only the parts that a family asks for are recorded."""
        if kind not in self._parts:
            self._parts[kind] = self._draw(kind, vars(getattr(self._recipe.scm, kind.name)))
        return self._parts[kind]

    def record(self, columns: dict[str, list[int]]) -> dict[str, Any]:
        """ω as plain data, with the `columns` that each module shaped."""
        record = {
            "scm": vars(self.scm) | {kind.name: vars(part) for kind, part in self._parts.items()},
            "target": vars(self.classes) if self.classes else {},
            "progress": self.progress,
            "redraws": self._redraws,
            "refilled": columns.get("refilled", []),
        }
        groups: dict[str, dict[str, Any]] = {group: {} for group in GROUPS}
        for kind, module in self.modules.items():
            shaped = {"columns": columns[kind.name]} if kind.name in columns else {}
            groups[kind.group][kind.name] = vars(module) | shaped
        return record | groups

    def _draw(self, kind: type[K], ranges: dict[str, Any]) -> K:
        key = f"{self._key}/{kind.name}"
        return kind(**{name: knob.draw(ranges[name], unit_draw(f"{key}/{name}")) for name, knob in kind.knobs.items()})

    def _draw_module(self, kind: type[Module]) -> Module | None:
        end = getattr(getattr(self._recipe, kind.group), kind.name)
        if not end.on:
            return None
        gate = unit_draw(f"{self._key}/{kind.name}")
        if self.progress == 1:
            return self._draw(kind, vars(end)) if gate < end.p else None
        start = getattr(getattr(self._recipe.curriculum, kind.group), kind.name)
        if gate >= blend(start.p * start.on, end.p, self.progress):
            return None
        ranges = {name: blend(getattr(start, name), getattr(end, name), self.progress) for name in kind.knobs}
        return self._draw(kind, ranges)


def blend(start: Any, end: Any, progress: float) -> Any:
    """Eq. 13: chances and the ends of ranges are interpolated, and weighted choices are mixed."""
    if isinstance(start, tuple):
        return blend(start[0], end[0], progress), blend(start[1], end[1], progress)
    if isinstance(start, dict):
        before, after = sum(start.values()), sum(end.values())
        return {name: blend(start[name] / before, end[name] / after, progress) for name in start}
    return start + progress * (end - start)
