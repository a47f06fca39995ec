"""Lets Accelerate's `skip_first_batches` take a loader.

That function builds a `DataLoader` from a loader's `batch_sampler`, `dataset` and `collate_fn`, and drops the
sampler's first items. Here the sampler's items are the finished batches, which the other two pass on.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from itertools import repeat
from operator import itemgetter
from typing import Any

from loaders.errors import LoaderError


class _PassOn:
    def __getitem__(self, batch: object) -> object:
        if batch is None:
            raise LoaderError(
                "the loader's restored state is past the batches that skip_first_batches was asked to skip: "
                "leave out that call, since the state alone resumes the epoch"
            )
        return batch


class Skippable(ABC):
    """A loader or adapter that `skip_first_batches` accepts."""

    sampler = None
    dataset = _PassOn()
    collate_fn = itemgetter(0)

    @property
    def batch_sampler(self) -> "_WholeEpoch":
        return _WholeEpoch(self)

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def __iter__(self) -> Iterator[Any]: ...

    @abstractmethod
    def batches_behind(self) -> int:
        """How many batches lie before the first one of the next loop."""


class _WholeEpoch:
    """Counts from the start of the epoch, so that batches which a restored state has passed are not skipped twice."""

    def __init__(self, loader: Skippable) -> None:
        self._loader = loader

    def __len__(self) -> int:
        return len(self._loader)

    def __iter__(self) -> Iterator[list[Any]]:
        yield from repeat([None], self._loader.batches_behind())
        yield from ([batch] for batch in self._loader)
