"""Episodes stacked into arrays."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from operator import itemgetter
from typing import Any, Generic, Self, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from loaders.errors import LoaderError, whole_number

Arrays: TypeAlias = dict[str, NDArray[Any]]
Array = TypeVar("Array", bound=Any)


@dataclass(eq=False)  # not frozen: Lightning sets a batch's precision by assigning to the fields of a copy
class BaseBatch(ABC, Generic[Array]):
    """B episodes, padded with zeros at the end of each axis to the largest among them."""

    x: Array  # float32 [B, rows, features]
    y: Array  # [B, rows]: int64, or float32 if any episode is a regression
    missing: Array  # bool [B, rows, features]
    column_types: Array  # int64 [B, features]: positions in COLUMN_TYPES, and -1 for padding
    n_rows: Array  # int64 [B], like all below
    n_support: Array
    n_features: Array
    n_classes: Array  # 0 for regression
    index: Array  # the episode's index in its release
    source: Array  # the release's position in the mix
    _split: int | None  # kept on the host, so that asking for it never waits for a GPU

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        """A batch over the memory of these arrays."""
        split = _common_split(arrays["n_rows"].tolist(), arrays["n_support"].tolist())
        return cls(*map(cls._from_numpy, _in_field_order(arrays)), split)  # type: ignore[call-arg]

    def __len__(self) -> int:
        return len(self.index)

    def micro_batches(self, size: int) -> Iterator[Self]:
        """Runs of consecutive episodes, each without the padding that it does not need. They share this memory.

        Args:
            size: Episodes in each. A size that divides both the batch and the block gives one shape and split.
        """
        shapes = list(zip(self.n_rows.tolist(), self.n_support.tolist(), self.n_features.tolist(), strict=True))
        for first in range(0, len(self), whole_number("size", size, 1)):
            rows, supports, features = zip(*shapes[first : first + size], strict=True)
            part = {name: array[first : first + size] for name, array in vars(self).items() if name != "_split"}
            part |= {name: part[name][:, : max(rows), : max(features)] for name in ("x", "missing")}
            part |= {"y": part["y"][:, : max(rows)], "column_types": part["column_types"][:, : max(features)]}
            yield type(self)(**part, _split=_common_split(rows, supports))

    @property
    def split(self) -> int:
        """The number of support rows, for models that slice a whole batch at one row."""
        if self._split is None:
            raise LoaderError(
                "the episodes of this batch differ in rows or support size: use support_mask and query_mask, or a "
                "batch size that divides the block, which for a slice or selection is set by Select(..., block=N)"
            )
        return self._split

    @property
    def support_mask(self) -> Array:
        """bool [B, rows]: the labelled context."""
        return self._arange(self.x.shape[1]) < self.n_support[:, None]

    @property
    def query_mask(self) -> Array:
        """bool [B, rows]: the rows to predict."""
        return (self._arange(self.x.shape[1]) < self.n_rows[:, None]) & ~self.support_mask

    @property
    def feature_mask(self) -> Array:
        """bool [B, features]: the columns that are not padding."""
        return self._arange(self.x.shape[2]) < self.n_features[:, None]

    @staticmethod
    @abstractmethod
    def _from_numpy(array: NDArray[Any]) -> Array: ...

    @abstractmethod
    def _arange(self, size: int) -> Array: ...


_in_field_order = itemgetter(*(field.name for field in fields(BaseBatch) if field.name != "_split"))


class NumpyBatch(BaseBatch[NDArray[Any]]):
    """A batch of NumPy arrays."""

    @staticmethod
    def _from_numpy(array: NDArray[Any]) -> NDArray[Any]:
        return array

    def _arange(self, size: int) -> NDArray[Any]:
        return np.arange(size)


def _common_split(rows: Sequence[int], supports: Sequence[int]) -> int | None:
    return supports[0] if len(set(rows)) == len(set(supports)) == 1 else None
