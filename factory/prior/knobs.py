"""Knobs: one declaration gives a setting's key and default in recipes, its draw, and its typed field in ω."""

import dataclasses
import inspect
from collections.abc import Callable
from typing import Annotated, Any, ClassVar, NamedTuple, dataclass_transform

from pydantic import Field, StrictBool

from factory.errors import FactoryError
from factory.prior.draws import weighted_name
from factory.prior.fields import Range, weights_over

Ends = float | tuple[float, float]  # a range, or one number that fixes it
Span = tuple[float, float]  # a range that a task gets whole
Weights = str | dict[str, float]  # weights by name, or the one name to use


class Knob(NamedTuple):
    schema: Any  # what a recipe may say; None where that depends on the registered `parts`
    draw: Callable[[Any, float], Any]  # (what the recipe says, a number in [0, 1)) -> the task's value
    default: Any
    parts: "type[Knobs] | None" = None  # for a choice among the registered parts of this kind


@dataclass_transform(kw_only_default=True)
class Knobs:
    """A subclass declares knobs as fields. An instance is one task's values for them: its share of ω."""

    name: ClassVar[str]  # its key in recipes and in ω
    group: ClassVar[str] = "scm"  # the section of a recipe that holds that key
    position: ClassVar[int] = 500  # lower comes first, among parts of one kind
    sequential: ClassVar[bool] = False  # whether rows are time steps, so that one may read those before it
    knobs: ClassVar[dict[str, Knob]]

    def __init_subclass__(cls) -> None:
        inherited = vars(cls).keys() & getattr(cls, "knobs", {}).keys()
        if ignored := inherited - inspect.get_annotations(cls).keys():
            name = min(ignored)
            raise FactoryError(f"{cls.__name__}.{name} is a knob, so declare it as one: {name}: float = uniform(...)")
        dataclasses.dataclass(cls, kw_only=True)
        cls.knobs = {}
        for field in dataclasses.fields(cls):  # type: ignore[arg-type]
            if "knob" not in field.metadata:
                raise FactoryError(
                    f"{cls.__name__}.{field.name} is annotated, so it must be a knob such as uniform(default=(0, 1))"
                )
            cls.knobs[field.name] = field.metadata["knob"]

    @classmethod
    def defaults(cls) -> dict[str, Any]:
        """Its section of a recipe, before any profile, file or setting changes it."""
        return {name: knob.default for name, knob in cls.knobs.items()}

    @classmethod
    def check_declaration(cls) -> None:
        """Raise FactoryError if a class attribute has a value that the pipeline would pass over."""
        if cls.group != "scm":
            raise FactoryError(f"{cls.__name__} is a part of the SCM, so it cannot set a group")


def uniform(low: float = 0, high: float = 20, *, default: Ends) -> Any:
    """A number that each task draws uniformly from a range.

    Args:
        low: The least that a recipe may ask for.
        high: The most that a recipe may ask for.
        default: The range, unless a recipe gives another.
    """
    return _field(Knob(_range(float, low, high), _uniform, default))


def fraction(*, default: Ends) -> Any:
    """`uniform` within 0 to 1.

    Args:
        default: The range, unless a recipe gives another.
    """
    return uniform(0, 1, default=default)


def log_uniform(low: float = 0.001, high: float = 20, *, default: Ends) -> Any:
    """Like `uniform`, for a scale: its logarithm is uniform.

    Args:
        low: The least that a recipe may ask for, which must be above 0.
        high: The most that a recipe may ask for.
        default: The range, unless a recipe gives another.
    """
    if low <= 0:
        raise FactoryError(f"log_uniform needs a low above 0, not {low}")
    return _field(Knob(_range(float, low, high), _log_uniform, default))


def integer(low: int, high: int, *, default: Ends) -> Any:
    """Like `uniform`, for a whole number. Both ends of the range can be drawn.

    Args:
        low: The least that a recipe may ask for.
        high: The most that a recipe may ask for.
        default: The range, unless a recipe gives another.
    """
    return _field(Knob(_range(int, low, high), _integer, default))


def span(low: float, high: float, *, default: Ends) -> Any:
    """Like `uniform`, but the task gets the range itself, to draw from again for each node or column."""
    return _field(Knob(_range(float, low, high), _unchanged, default))


def integer_span(low: int, high: int, *, default: Ends) -> Any:
    """`span` for whole numbers."""
    return _field(Knob(_range(int, low, high), _unchanged, default))


def switch(*, default: bool) -> Any:
    """True or false, for every task."""
    return _field(Knob(StrictBool, _unchanged, default))


def choice(*options: str, among: type[Knobs] | None = None, default: Weights | None = None) -> Any:
    """One name for the whole task.

    Args:
        options: The names.
        among: In their place, the names of all registered parts of this kind, such as `Mechanism`.
        default: The weights, unless a recipe gives others. By default they are equal.
    """
    return _weighted(options, among, default, weighted_name)


def mixture(*options: str, among: type[Knobs] | None = None, default: Weights | None = None) -> Any:
    """Like `choice`, but the task gets the weights themselves, to choose again for each column or edge.

    Args:
        options: As for `choice`, and likewise `among` and `default`.
    """
    return _weighted(options, among, default, lambda weights, _: {name: w for name, w in weights.items() if w})


def _weighted(
    options: tuple[str, ...], among: type[Knobs] | None, default: Weights | None, draw: Callable[[Any, float], Any]
) -> Any:
    return _field(Knob(None if among else weights_over(options), draw, default or dict.fromkeys(options, 1), among))


def _range(kind: type, low: float, high: float) -> Any:
    return Range[Annotated[kind, Field(ge=low, le=high)]]  # type: ignore[misc, valid-type]


def _field(knob: Knob) -> Any:
    return dataclasses.field(metadata={"knob": knob})


def _unchanged(value: Any, unit: float) -> Any:
    return value


def _uniform(ends: tuple[float, float], unit: float) -> float:
    low, high = ends
    return _rounded(low + unit * (high - low))


def _log_uniform(ends: tuple[float, float], unit: float) -> float:
    low, high = ends
    return _rounded(low * (high / low) ** unit)


def _integer(ends: tuple[float, float], unit: float) -> int:
    low, high = round(ends[0]), round(ends[1])  # a curriculum makes the ends fractional
    return low + int(unit * (high - low + 1))


def _rounded(value: float) -> float:
    """Rounded before use, so that a manifest is both brief and exact. A tiny scale keeps its digits."""
    return (value * 1e6 + 0.5) // 1 / 1e6 if value >= 1e-4 or value <= 0 else float(f"{value:.3g}")
