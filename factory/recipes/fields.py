"""The value types that recipes are written in."""

from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

T = TypeVar("T")


class Section(BaseModel):
    """A table of a recipe. Unknown keys are errors, so a misspelling never falls back to a default."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


def _as_pair(value: Any) -> Any:
    ends = value.split(":") if isinstance(value, str) else value if isinstance(value, list | tuple) else [value]
    if len(ends) not in (1, 2):
        raise ValueError("a range is one number, or two: LOW:HIGH")
    return ends[0], ends[-1]


def _in_order(pair: tuple[Any, Any]) -> tuple[Any, Any]:
    if pair[0] > pair[1]:
        raise ValueError(f"the range {pair[0]}:{pair[1]} is reversed")
    return pair


def _some_weight(weights: dict[Any, float]) -> dict[Any, float]:
    if not sum(weights.values()):
        raise ValueError("at least one weight must be above 0")
    return weights


Share = Annotated[float, Field(ge=0, le=1)]
Scale = Annotated[float, Field(ge=0, le=100)]
Positive = Annotated[float, Field(ge=1e-4, le=100)]

# An inclusive range, written [low, high], "low:high" or as one number.
Range = Annotated[tuple[T, T], BeforeValidator(_as_pair), AfterValidator(_in_order)]
# Relative weights of named choices.
Weights = Annotated[dict[T, Annotated[float, Field(ge=0, le=1e6)]], AfterValidator(_some_weight)]
