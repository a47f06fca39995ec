"""The keys of a recipe that can be reweighted. Each divides tasks into groups, and can shift weight between them."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from factory.prior.generators.oprior import Scm
from factory.prior.knobs import Knob, Knobs
from factory.prior.table import Module
from factory.prior.target import Target
from factory.recipes import Recipe
from factory.study.evaluation.groups import Settings

MIXTURE_LEAD = 0.75  # of a mixture's weight, what goes to the one option that a trial is about

Factors = Mapping[str, float]  # by group: what its weight is multiplied by


class Group(NamedTuple):
    share: float  # of the trials
    value: Any  # what the key is set to in them


@dataclass(frozen=True)
class Key(ABC):
    name: str  # dotted
    value: Any  # in the recipe
    needs: str | None  # the part that ω records if an episode read this key. None if every episode does

    @abstractmethod
    def groups(self) -> dict[str, Group]:
        """By label."""

    @abstractmethod
    def reweighted(self, factors: Factors) -> Any:
        """The key's new value, in which every group still has a share."""

    def was_read(self, settings: Settings) -> bool:
        return self.needs is None or self.needs in settings

    def _shares(self, factors: Factors) -> dict[str, float]:
        weights = {label: group.share * factors.get(label, 1) for label, group in self.groups().items()}
        return {label: weight / sum(weights.values()) for label, weight in weights.items()}


@dataclass(frozen=True)
class WeightsKey(Key):
    lead: float  # 1 for a choice. A mixture is drawn from many times per task, so its other options stay in

    def groups(self) -> dict[str, Group]:
        shares = {name: weight / sum(self.value.values()) for name, weight in self.value.items() if weight}
        rest = {name: (1 - self.lead) * share for name, share in shares.items()}
        return {name: Group(share, rest | {name: rest[name] + self.lead}) for name, share in shares.items()}

    def reweighted(self, factors: Factors) -> dict[str, float]:
        return {name: _rounded(share) for name, share in self._shares(factors).items()}


class ChanceKey(Key):
    def groups(self) -> dict[str, Group]:
        return {"on": Group(self.value, 1.0), "off": Group(1 - self.value, 0.0)}

    def reweighted(self, factors: Factors) -> float:
        chance = self._shares(factors)["on"]
        return _rounded(chance) if _rounded(chance) < 1 else chance


@dataclass(frozen=True)
class RangeKey(Key):
    """A recipe cannot weigh the parts of a range. So the half that loses weight is shortened from its outer end."""

    logarithmic: bool

    def groups(self) -> dict[str, Group]:
        (low, high), (below, above) = self.value, self._middle()
        share = self._share_below(above) if self._is_whole else 0.5
        halves = [Group(share, (low, below)), Group(1 - share, (above, high))]
        return {" to ".join(map(str, dict.fromkeys(half.value))): half for half in halves}

    def reweighted(self, factors: Factors) -> tuple[Any, Any]:
        (low, high), (below, above) = self.value, self._middle()
        lower_share, upper_share = (group.share for group in self.groups().values())
        lower_factor, upper_factor = (factors.get(label, 1) for label in self.groups())
        if lower_factor < upper_factor:
            end = self._quantile(lower_share * (1 - lower_factor / upper_factor))
            return _within(math.floor(end) if self._is_whole else _rounded(end), low, below), high
        if upper_factor < lower_factor:
            end = self._quantile(1 - upper_share * (1 - upper_factor / lower_factor))
            return low, _within(math.ceil(end) - 1 if self._is_whole else _rounded(end), above, high)
        return low, high

    @property
    def _is_whole(self) -> bool:
        return isinstance(self.value[0], int)

    def _middle(self) -> tuple[Any, Any]:
        """The end of the lower half, and the start of the upper."""
        (low, high), middle = self.value, self._quantile(0.5)
        if self._is_whole:
            return (start := _within(round(middle), low + 1, high)) - 1, start
        middle = _rounded(middle) if low < _rounded(middle) < high else middle
        return middle, middle

    def _quantile(self, share: float) -> float:
        """A whole number takes up the stretch from itself to the next."""
        low, high = self.value[0], self.value[1] + self._is_whole
        return low * (high / low) ** share if self.logarithmic else low + share * (high - low)

    def _share_below(self, number: int) -> float:
        low, high = self.value[0], self.value[1] + 1
        return math.log(number / low, high / low) if self.logarithmic else (number - low) / (high - low)


def keys_of(recipe: Recipe, task: str) -> list[Key]:
    """Those with two groups or more that may bear on an episode of this task. The shape has none."""
    keys: list[Key] = []
    if recipe.scm:
        keys += _knobs_of(Scm, recipe.scm, "scm", None)
    if recipe.target and task == "classification":
        keys += _knobs_of(Target, recipe.target, "target", None)
    for part in recipe.parts.all:
        name, section = f"{part.group}.{part.name}", getattr(getattr(recipe, part.group), part.name, None)
        if not part.defaults() or section is None:
            continue
        if issubclass(part, Module):
            if not section.on or part.task not in (None, task):
                continue
            if 0 < section.p < 1:
                keys.append(ChanceKey(f"{name}.p", section.p, None))
        keys += _knobs_of(part, section, name, name)
    return keys


def _knobs_of(part: type[Knobs], section: Any, prefix: str, needs: str | None) -> Iterator[Key]:
    for name, knob in part.knobs.items():
        value = getattr(section, name)
        if isinstance(value, dict) and sum(map(bool, value.values())) > 1:
            is_mixture = isinstance(knob.draw(value, 0), dict)
            yield WeightsKey(f"{prefix}.{name}", value, needs, MIXTURE_LEAD if is_mixture else 1)
        elif isinstance(value, tuple) and value[0] < value[1]:
            yield RangeKey(f"{prefix}.{name}", value, needs, _is_logarithmic(knob, value[0]))


def _is_logarithmic(knob: Knob, low: float) -> bool:
    """A span, which a task gets whole, declares no scale. Nearly all positive ones are drawn from log-uniformly."""
    median = knob.draw((1, 100), 0.5)
    return low > 0 if isinstance(median, tuple) else median == 10


def _rounded(number: float) -> float:
    return float(f"{number:.3g}")


def _within(number: Any, low: Any, high: Any) -> Any:
    return min(max(number, low), high)
