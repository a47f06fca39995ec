"""The sizes of episodes. A block of consecutive episodes shares one shape."""

from functools import lru_cache
from typing import Annotated, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from factory.prior.fields import Range, Section
from factory.prior.streams import stream

MAX_ROWS = 1_000_000
MAX_FEATURES = 5_000
MAX_CELLS = 20_000_000
MAX_CLASSES = 256
MIN_SUPPORT = 4


class Shape(NamedTuple):
    rows: int
    features: int
    n_support: int
    regression: bool


class ShapeRanges(Section):
    task: Literal["classification", "regression", "mixed"] = "classification"
    rows: Range[Annotated[int, Field(ge=MIN_SUPPORT + 1, le=MAX_ROWS)]] = (512, 1024)
    features: Range[Annotated[int, Field(ge=1, le=MAX_FEATURES)]] = (3, 50)
    classes: Range[Annotated[int, Field(ge=2, le=MAX_CLASSES)]] = (2, 10)
    support: Range[Annotated[float, Field(gt=0, lt=1)]] = (0.3, 0.9)
    block: Annotated[int, Field(ge=1, le=4096, strict=True)] = 32

    @model_validator(mode="after")
    def _can_be_met(self) -> Self:
        rows, features = self.rows[1], self.features[1]
        if rows * features > MAX_CELLS:
            raise ValueError(f"{rows:,} rows by {features:,} features is past the limit of {MAX_CELLS:,} cells")
        smallest = int(_support_rows(np.array(self.rows[0]), np.array(self.support[0])))
        classes = 0 if self.task == "regression" else self.classes[1]
        if smallest < max(classes, MIN_SUPPORT):
            need = f"{classes} classes need one each" if classes > MIN_SUPPORT else f"the least is {MIN_SUPPORT}"
            raise ValueError(
                f"{self.rows[0]} rows at a support share of {self.support[0]} leave {smallest} support rows, but {need}"
            )
        return self

    def of_blocks(self, seed: int, first: int, count: int) -> NDArray[np.int64]:
        """The fields of `Shape` for `count` blocks from block `first` on, as [count, 4]."""
        rng = stream(seed, "shape")
        rng.bit_generator.advance(4 * first)  # type: ignore[attr-defined]
        draws = rng.random((count, 4)).T
        rows, features = (
            low + (draw * (high - low + 1)).astype(np.int64)
            for draw, (low, high) in zip(draws, (self.rows, self.features), strict=False)
        )
        support = _support_rows(rows, self.support[0] + draws[2] * (self.support[1] - self.support[0]))
        regression = draws[3] < {"classification": 0, "mixed": 0.5, "regression": 1}[self.task]
        return np.column_stack([rows, features, support, regression])

    def of_episode(self, seed: int, index: int) -> Shape:
        return _of_block(self, seed, index // self.block)


@lru_cache(maxsize=16)  # episodes are made in order, so nearly all share the last one's block
def _of_block(ranges: ShapeRanges, seed: int, block: int) -> Shape:
    rows, features, n_support, regression = ranges.of_blocks(seed, block, 1)[0].tolist()
    return Shape(rows, features, n_support, bool(regression))


def _support_rows(rows: NDArray[np.int64], share: NDArray[np.float64]) -> NDArray[np.int64]:
    return np.minimum(np.rint(rows * share).astype(np.int64), rows - 1)
