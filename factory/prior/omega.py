"""Draws ω: every task-level choice of an episode."""

from typing import Any, TypeVar

from factory.prior.draws import unit_draw
from factory.prior.knobs import Knobs
from factory.prior.settings import Settings
from factory.prior.table import GROUPS, Module
from factory.prior.target import Classes

K = TypeVar("K", bound=Knobs)


class Omega:
    """Each value depends only on the recipe's range and on its own key, so no choice can disturb another."""

    def __init__(self, settings: Settings, seed: int, index: int, redraws: int, regression: bool) -> None:
        self.settings, self.key, self._redraws = settings, f"{seed}/{index}/omega{redraws}", redraws
        self.progress = settings.curriculum.progress(index) if settings.curriculum else 1.0
        self.scm: dict[str, Any] = {}  # what the generator drew
        self.classes: Classes | None = None  # how a score is cut into classes
        self._parts: dict[type[Knobs], Any] = {}
        other_task = "classification" if regression else "regression"
        ranges = vars(settings.realism) | vars(settings.shift)
        self.modules = [
            module
            for name, kind in settings.parts.of(Module).items()
            if ranges[name].on and kind.task != other_task and (module := self._draw_module(kind, ranges[name]))
        ]

    def draw(self, kind: type[K], ranges: dict[str, Any]) -> K:
        key, values = f"{self.key}/{kind.name}", {}
        for name, knob in kind.knobs.items():
            ends = ranges[name]
            is_fixed = type(ends) is tuple and ends[0] == ends[1]  # as many are, and a draw costs a hash
            values[name] = knob.draw(ends, 0 if is_fixed else unit_draw(f"{key}/{name}"))
        return kind(**values)

    def part(self, kind: type[K]) -> K:
        """The values of one part of the SCM. Only the parts that a family asks for are recorded."""
        if kind not in self._parts:
            self._parts[kind] = self.draw(kind, vars(getattr(self.settings.scm, kind.name)) if kind.knobs else {})
        return self._parts[kind]

    def record(self, columns: dict[str, list[int]]) -> dict[str, Any]:
        """ω as plain data, with the `columns` that each module shaped."""
        record = {
            "scm": self.scm | {kind.name: _values(part) for kind, part in self._parts.items() if kind.knobs},
            "target": vars(self.classes) if self.classes else {},
            "progress": self.progress,
            "redraws": self._redraws,
            "refilled": columns.get("refilled", []),
        }
        groups: dict[str, dict[str, Any]] = {group: {} for group in GROUPS}
        for module in self.modules:
            shaped = {"columns": columns[module.name]} if module.name in columns else {}
            groups[module.group][module.name] = _values(module) | shaped
        return record | groups

    def _draw_module(self, kind: type[Module], end: Any) -> Module | None:
        gate = unit_draw(f"{self.key}/{kind.name}")
        if self.progress == 1:
            return self.draw(kind, vars(end)) if gate < end.p else None
        start = getattr(getattr(self.settings.curriculum, kind.group), kind.name)
        if gate >= blend(start.p * start.on, end.p, self.progress):
            return None
        ranges = {name: blend(getattr(start, name), getattr(end, name), self.progress) for name in kind.knobs}
        return self.draw(kind, ranges)


def _values(part: Knobs) -> dict[str, Any]:
    return {name: getattr(part, name) for name in part.knobs}


def blend(start: Any, end: Any, progress: float) -> Any:
    """Eq. 13: chances and the ends of ranges are interpolated, and weighted choices are mixed."""
    if isinstance(start, tuple):
        return blend(start[0], end[0], progress), blend(start[1], end[1], progress)
    if isinstance(start, dict):
        before, after = sum(start.values()), sum(end.values())
        return {name: blend(start[name] / before, end[name] / after, progress) for name in start}
    return start + progress * (end - start)
