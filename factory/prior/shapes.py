"""The sizes of episodes. A block of consecutive episodes shares one shape, and a row block one row count."""

import math
from functools import lru_cache
from itertools import pairwise
from typing import Annotated, Any, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import (
    Field,
    SerializerFunctionWrapHandler,
    StrictBool,
    field_validator,
    model_serializer,
    model_validator,
)

from factory.prior.fields import Range, Section
from factory.prior.streams import keyed_rng

MAX_ROWS = 1_000_000
MAX_FEATURES = 5_000
MAX_CELLS = 20_000_000
MAX_CLASSES = 256
MIN_SUPPORT = 4
_OPTIONAL_KEYS = ("log_rows", "feature_caps", "row_block")

Episodes = Annotated[int, Field(ge=1, le=4096, strict=True)]
Positive = Annotated[int, Field(ge=1, le=2**31, strict=True)]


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
    block: Episodes = 32
    log_rows: StrictBool = False  # draw the rows log-uniformly
    feature_caps: tuple[tuple[Positive, Positive], ...] = ()  # past this many rows, at most this many features
    row_block: Episodes = 1  # consecutive episodes that share a row count, if that is more than a block

    @field_validator("feature_caps", mode="before")
    @classmethod
    def _is_pairs(cls, caps: Any) -> Any:
        if not isinstance(caps, list | tuple) or any(not isinstance(c, list | tuple) or len(c) != 2 for c in caps):
            raise ValueError("this is a list of [rows, features] pairs, such as [[10000, 80], [20000, 60]]")
        return caps

    @field_validator("feature_caps")
    @classmethod
    def _caps_fall(cls, caps: tuple[tuple[int, int], ...]) -> Any:
        for (rows, cap), (more_rows, next_cap) in pairwise(caps):
            if more_rows <= rows or next_cap > cap:
                raise ValueError(f"rows must rise and caps fall, but {[more_rows, next_cap]} follows {[rows, cap]}")
        return caps

    @model_validator(mode="after")
    def _can_be_met(self) -> Self:
        for rows, features in self.largest_tables():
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

    @model_serializer(mode="wrap")
    def _without_unused_keys(self, serialise: SerializerFunctionWrapHandler) -> dict[str, Any]:
        """Manifests and loader states identify a recipe by its dump, so a key that it does not use stays out."""
        unused = [key for key in _OPTIONAL_KEYS if getattr(self, key) == ShapeRanges.model_fields[key].default]
        return {key: value for key, value in serialise(self).items() if key not in unused}

    @property
    def sharing_rows(self) -> int:
        """How many consecutive episodes share a row count: whole blocks, and whole row blocks."""
        return math.lcm(self.block, self.row_block)

    def largest_tables(self) -> list[tuple[int, int]]:
        """The rows and features of the largest table under each cap. Every table fits inside one of them."""
        low, high = self.rows
        rows = [*(rows for rows, _ in self.feature_caps if low <= rows < high), high]
        return list(zip(rows, self._most_features(np.array(rows)).tolist(), strict=True))

    def of_blocks(self, seed: int, first: int, count: int) -> NDArray[np.int64]:
        """The fields of `Shape` for `count` blocks from block `first` on, as [count, 4]."""
        blocks_sharing_rows = self.sharing_rows // self.block
        lead = first % blocks_sharing_rows
        rng = keyed_rng(seed, "shape")
        rng.bit_generator.advance(4 * (first - lead))  # type: ignore[attr-defined]
        draws = rng.random((lead + count, 4)).T
        draws[0] = np.repeat(draws[0, ::blocks_sharing_rows], blocks_sharing_rows)[: lead + count]
        draws = draws[:, lead:]
        rows = (_log_uniform if self.log_rows else _uniform)(draws[0], *self.rows)
        most = self._most_features(rows)
        features = _uniform(draws[1], np.minimum(self.features[0], most), most)
        support = _support_rows(rows, self.support[0] + draws[2] * (self.support[1] - self.support[0]))
        regression = draws[3] < {"classification": 0, "mixed": 0.5, "regression": 1}[self.task]
        return np.column_stack([rows, features, support, regression])

    def of_episode(self, seed: int, index: int) -> Shape:
        return _of_block(self, seed, index // self.block)

    def _most_features(self, rows: NDArray[np.int64]) -> NDArray[np.int64]:
        caps = np.minimum([self.features[1], *(cap for _, cap in self.feature_caps)], self.features[1])
        return caps[np.searchsorted([past for past, _ in self.feature_caps], rows)]


@lru_cache(maxsize=16)  # episodes are made in order, so nearly all share the last one's block
def _of_block(ranges: ShapeRanges, seed: int, block: int) -> Shape:
    rows, features, n_support, regression = ranges.of_blocks(seed, block, 1)[0].tolist()
    return Shape(rows, features, n_support, bool(regression))


def _uniform(draw: NDArray[np.float64], low: Any, high: Any) -> NDArray[np.int64]:
    return low + (draw * (high - low + 1)).astype(np.int64)


def _log_uniform(draw: NDArray[np.float64], low: int, high: int) -> NDArray[np.int64]:
    return np.minimum((low * ((high + 1) / low) ** draw).astype(np.int64), high)


def _support_rows(rows: NDArray[np.int64], share: NDArray[np.float64]) -> NDArray[np.int64]:
    return np.minimum(np.rint(rows * share).astype(np.int64), rows - 1)
