"""Knobs: one declaration gives a setting's range in recipes, its draw, and its typed field in ω."""

import dataclasses
from collections.abc import Callable
from typing import Annotated, Any, ClassVar, NamedTuple, dataclass_transform

from pydantic import Field

from factory.prior.draws import weighted_name
from factory.prior.fields import Range, weights_over


class Knob(NamedTuple):
    schema: Any  # what a recipe may say
    draw: Callable[[Any, float], Any]  # (what the recipe says, a number in [0, 1)) -> the task's value


@dataclass_transform(kw_only_default=True)
class Knobs:
    """A subclass declares knobs as fields. An instance is one task's values for them: its part of ω."""

    # Its folder and file, which are also its keys in recipes and in ω: realism/counts.py is [realism.counts].
    group: ClassVar[str]
    name: ClassVar[str]
    knobs: ClassVar[dict[str, Knob]]

    def __init_subclass__(cls) -> None:
        dataclasses.dataclass(cls, kw_only=True)
        cls.group, cls.name = cls.__module__.split(".")[-2:]
        cls.knobs = {field.name: field.metadata["knob"] for field in dataclasses.fields(cls)}  # type: ignore[arg-type]


def uniform(low: float = 0, high: float = 20) -> Any:
    """A number from a range. `low` and `high` limit what a recipe may ask for."""
    return _field(_range(float, low, high), _uniform)


def fraction() -> Any:
    return uniform(0, 1)


def log_uniform(low: float = 0.001, high: float = 20) -> Any:
    return _field(_range(float, low, high), _log_uniform)


def integer(low: int, high: int) -> Any:
    return _field(_range(int, low, high), _integer)


def choice(*options: str) -> Any:
    """One name for the whole task."""
    return _field(weights_over(options), weighted_name)


def mixture(*options: str) -> Any:
    """The weights themselves, for a choice that is made again for each column or edge."""
    return _field(weights_over(options), lambda weights, _: {name: w for name, w in weights.items() if w})


def _range(kind: type, low: float, high: float) -> Any:
    return Range[Annotated[kind, Field(ge=low, le=high)]]  # type: ignore[misc, valid-type]


def _field(schema: Any, draw: Callable[[Any, float], Any]) -> Any:
    return dataclasses.field(metadata={"knob": Knob(schema, draw)})


def _uniform(ends: tuple[float, float], unit: float) -> float:
    return _short(ends[0] + unit * (ends[1] - ends[0]))


def _log_uniform(ends: tuple[float, float], unit: float) -> float:
    return _short(ends[0] * (ends[1] / ends[0]) ** unit)


def _integer(ends: tuple[float, float], unit: float) -> int:
    low, high = round(ends[0]), round(ends[1])  # a curriculum makes the ends fractional
    return low + int(unit * (high - low + 1))


def _short(value: float) -> float:
    """Rounded before use, so that a manifest is both brief and exact."""
    return round(value * 1e6) / 1e6
