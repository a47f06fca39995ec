"""Episodes stacked into tensors."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self, TypeAlias

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from loaders.errors import LoaderError
from manifests import Episode
from manifests.episode import COLUMN_TYPES

Arrays: TypeAlias = dict[str, NDArray[Any]]

_TYPE_CODES = {name: code for code, name in enumerate(COLUMN_TYPES)}


@dataclass(frozen=True, eq=False)
class Batch:
    """B episodes, padded with zeros at the end of each axis to the largest among them."""

    x: Tensor  # float32 [B, rows, features]
    y: Tensor  # [B, rows]: int64, or float32 if any episode is a regression
    missing: Tensor  # bool [B, rows, features]
    column_types: Tensor  # int64 [B, features]: positions in COLUMN_TYPES, and -1 for padding
    n_rows: Tensor  # int64 [B], like all below
    n_support: Tensor
    n_features: Tensor
    n_classes: Tensor  # 0 for regression
    index: Tensor  # the episode's index in its release
    source: Tensor  # the release's position in the mix
    _split: int | None  # kept on the host, so that asking for it never waits for a GPU

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        splits = set(zip(arrays["n_rows"].tolist(), arrays["n_support"].tolist(), strict=True))
        tensors = {name: torch.from_numpy(array) for name, array in arrays.items()}
        return cls(**tensors, _split=splits.pop()[1] if len(splits) == 1 else None)

    def __len__(self) -> int:
        return len(self.index)

    @property
    def split(self) -> int:
        """The number of support rows, for models that slice a whole batch at one row."""
        if self._split is None:
            raise LoaderError(
                "the episodes of this batch differ in rows or support size: use support_mask and query_mask, "
                "or a batch size that divides the release's block"
            )
        return self._split

    @property
    def support_mask(self) -> Tensor:
        """bool [B, rows]: the labelled context."""
        return _first(self.n_support, self.x.shape[1])

    @property
    def query_mask(self) -> Tensor:
        """bool [B, rows]: the rows to predict."""
        return _first(self.n_rows, self.x.shape[1]) & ~self.support_mask

    @property
    def feature_mask(self) -> Tensor:
        """bool [B, features]: the columns that are not padding."""
        return _first(self.n_features, self.x.shape[2])

    def tensors(self) -> dict[str, Tensor]:
        return {name: value for name, value in vars(self).items() if isinstance(value, Tensor)}

    def to(self, device: torch.device | str, non_blocking: bool = False) -> Self:
        return self._map(lambda tensor: tensor.to(device, non_blocking=non_blocking))

    def pin_memory(self) -> Self:
        return self._map(Tensor.pin_memory)

    def _map(self, change: Callable[[Tensor], Any]) -> Self:
        return replace(self, **{name: change(tensor) for name, tensor in self.tensors().items()})


def _first(counts: Tensor, size: int) -> Tensor:
    return torch.arange(size, device=counts.device) < counts[:, None]


def stack(episodes: Sequence[Episode], sources: Sequence[int], nan: bool) -> Arrays:
    """A batch's fields as NumPy arrays, which cross between processes without shared memory or file descriptors."""
    n_rows, n_features = zip(*(episode.x.shape for episode in episodes), strict=True)
    n_classes = [episode.n_classes for episode in episodes]
    size, rows, features = len(episodes), max(n_rows), max(n_features)
    x = np.zeros((size, rows, features), np.float32)
    y = np.zeros((size, rows), np.int64 if all(n_classes) else np.float32)
    missing = np.zeros(x.shape, np.bool_)
    column_types = np.full((size, features), -1, np.int64)
    for slot, episode in enumerate(episodes):
        height, width = episode.x.shape
        x[slot, :height, :width] = episode.x
        y[slot, :height] = episode.y
        missing[slot, :height, :width] = episode.missing
        column_types[slot, :width] = [_TYPE_CODES[name] for name in episode.column_types]
    if nan:
        np.putmask(x, missing, np.nan)
    counts = {
        "n_rows": n_rows,
        "n_support": [episode.n_support for episode in episodes],
        "n_features": n_features,
        "n_classes": n_classes,
        "index": [episode.index for episode in episodes],
        "source": sources,
    }
    tables: Arrays = {"x": x, "y": y, "missing": missing, "column_types": column_types}
    return tables | {name: np.array(values, np.int64) for name, values in counts.items()}


def collate(episodes: Sequence[Episode], *, nan: bool = False) -> Batch:
    """The `collate_fn` for a `DataLoader` over an `EpisodeDataset`. With `nan`, missing cells are NaN."""
    return Batch.from_arrays(stack(episodes, [0] * len(episodes), nan))
