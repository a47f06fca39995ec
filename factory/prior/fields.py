"""The value types that recipes are written in."""

from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

from factory.errors import suggestion

T = TypeVar("T")


class Section(BaseModel):
    """A table of a recipe. Unknown keys are errors, so a misspelling never falls back to a default."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


def _as_pair(value: Any) -> Any:
    ends = value.split(":") if isinstance(value, str) else value if isinstance(value, list | tuple) else [value]
    if len(ends) not in (1, 2) or any(isinstance(end, bool) for end in ends):
        raise ValueError("a range is one number, or two: LOW:HIGH")
    return ends[0], ends[-1]


def _in_order(pair: tuple[Any, Any]) -> tuple[Any, Any]:
    if pair[0] > pair[1]:
        raise ValueError(f"the range {pair[0]}:{pair[1]} is reversed")
    return pair


Share = Annotated[float, Field(ge=0, le=1)]

# An inclusive range, written [low, high], "low:high" or as one number.
Range = Annotated[tuple[T, T], BeforeValidator(_as_pair), AfterValidator(_in_order)]


def weights_over(options: tuple[str, ...]) -> Any:
    """Relative weights of `options`, written as a table or as the one name to use. Names left out weigh 0."""

    def complete(weights: dict[str, float]) -> dict[str, float]:
        for name in weights:
            if name not in options:
                raise ValueError(f"unknown choice {name!r}: {suggestion(name, options)}")
        if not sum(weights.values()):
            raise ValueError("at least one weight must be above 0")
        return {name: weights.get(name, 0.0) for name in options}

    return Annotated[
        dict[str, Annotated[float, Field(ge=0, le=1e6)]],
        BeforeValidator(lambda value: {value: 1} if isinstance(value, str) else value),
        AfterValidator(complete),
    ]
