"""Draws ω: every task-level choice of an episode."""

import functools
import weakref
from collections.abc import Callable
from typing import Any, TypeVar

from factory.prior.draws import key_hash, unit_draw
from factory.prior.knobs import Knobs
from factory.prior.settings import Settings
from factory.prior.table import GROUPS, Module
from factory.prior.target import Classes

K = TypeVar("K", bound=Knobs)

_known_modules: dict[tuple[Any, ...], Any] = {}


class Omega:
    """Each value depends only on the recipe's range and on its own key, so no choice can disturb another."""

    def __init__(self, settings: Settings, seed: int, index: int, redraws: int, regression: bool) -> None:
        self.settings, self.key, self._redraws = settings, key_hash(f"{seed}/{index}/omega{redraws}"), redraws
        self.progress = settings.curriculum.progress(index) if settings.curriculum else 1.0
        self.scm: dict[str, Any] = {}  # what the generator drew
        self.classes: Classes | None = None  # how a score is cut into classes
        self._parts: dict[type[Knobs], Any] = {}
        self._values: dict[type[Knobs], dict[str, Any]] = {}
        self.modules: list[Module] = []
        for kind, label, ranges in _modules_on(settings, regression):
            gate = unit_draw(label, self.key)
            if self.progress < 1:
                self._draw_blended_module(kind, ranges, gate)
            elif gate < ranges["p"]:
                self.modules.append(self.draw(kind, ranges))

    def draw(self, kind: type[K], ranges: dict[str, Any]) -> K:
        key, values = self.key, {}
        for name, label, draw in _knob_draws(kind):  # type: ignore[arg-type]
            values[name] = draw(ranges[name], unit_draw(label, key))
        self._values[kind] = values
        return kind(**values)

    def part(self, kind: type[K]) -> K:
        """The values of one part of the SCM. Only the parts that a family asks for are recorded."""
        if kind not in self._parts:
            self._parts[kind] = self.draw(kind, vars(getattr(self.settings.scm, kind.name)) if kind.knobs else {})
        return self._parts[kind]

    def record(self, columns: dict[str, list[int]]) -> dict[str, Any]:
        """ω as plain data, with the `columns` that each module shaped."""
        record = {
            "scm": self.scm | {kind.name: self._values[kind] for kind in self._parts if kind.knobs},
            "target": vars(self.classes) if self.classes else {},
            "progress": self.progress,
            "redraws": self._redraws,
            "refilled": columns.get("refilled", []),
        }
        groups: dict[str, dict[str, Any]] = {group: {} for group in GROUPS}
        for module in self.modules:
            shaped = {"columns": columns[module.name]} if module.name in columns else {}
            groups[module.group][module.name] = self._values[type(module)] | shaped
        return record | groups

    def _draw_blended_module(self, kind: type[Module], end: dict[str, Any], gate: float) -> None:
        start = vars(getattr(getattr(self.settings.curriculum, kind.group), kind.name))
        if gate < _between(start["p"] * start["on"], end["p"], self.progress):
            ranges = {name: blend(start[name], end[name], self.progress) for name in kind.knobs}
            self.modules.append(self.draw(kind, ranges))


def _modules_on(settings: Settings, regression: bool) -> list[tuple[type[Module], bytes, dict[str, Any]]]:
    """The modules that a task can get, each with the label of the draw that opens its gate, and its ranges."""
    if (key := (id(settings), settings.parts, regression)) not in _known_modules:  # settings cannot be hashed
        weakref.finalize(settings, _known_modules.pop, key)
        other_task = "classification" if regression else "regression"
        ranges = vars(settings.realism) | vars(settings.shift)
        _known_modules[key] = [
            (kind, name.encode(), vars(ranges[name]))
            for name, kind in settings.parts.of(Module).items()
            if ranges[name].on and kind.task != other_task
        ]
    return _known_modules[key]


@functools.lru_cache(maxsize=1024)
def _knob_draws(kind: type[Knobs]) -> list[tuple[str, bytes, Callable[[Any, float], Any]]]:
    """Each knob's name, the label of its draw, and what turns that draw into a value."""
    return [(name, f"{kind.name}/{name}".encode(), knob.draw) for name, knob in kind.knobs.items()]


def blend(start: Any, end: Any, progress: float) -> Any:
    """Eq. 13: chances and the ends of ranges are interpolated, and weighted choices are mixed."""
    if isinstance(start, tuple):
        return _between(start[0], end[0], progress), _between(start[1], end[1], progress)
    if isinstance(start, dict):
        before, after = sum(start.values()), sum(end.values())
        return {name: _between(start[name] / before, end[name] / after, progress) for name in start}
    return _between(start, end, progress)


def _between(start: float, end: float, progress: float) -> float:
    return start + progress * (end - start)
