"""Lets Accelerate's `skip_first_batches` take a loader.

That function builds a `DataLoader` from a loader's `batch_sampler`, `dataset` and `collate_fn`, and drops the
sampler's first items. Here each item is a function that returns a batch, and the dataset calls it.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from itertools import repeat
from operator import itemgetter
from typing import Any, NoReturn

from loaders.errors import LoaderError


class _Calling:
    def __getitem__(self, get_batch: Callable[[], object]) -> object:
        return get_batch()


class Skippable(ABC):
    """A loader or adapter that `skip_first_batches` accepts."""

    sampler = prefetch_factor = None
    dataset = _Calling()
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

    def __iter__(self) -> Iterator[list[Callable[[], object]]]:
        behind, batches = self._loader.batches_behind(), iter(self._loader)

        def begin_next_epoch() -> object:
            nonlocal behind, batches
            if next(batches, None) is not None:
                _refuse_passed_batch()
            behind, batches = 0, iter(self._loader)
            return next(batches)

        if behind:
            # After an epoch's last batch, a script may skip all of that epoch, or none of the next.
            yield [begin_next_epoch]
            yield from repeat([_refuse_passed_batch], behind - 1)
        for batch in batches:
            yield [repeat(batch).__next__]


def _refuse_passed_batch() -> NoReturn:
    raise LoaderError(
        "the loader's restored state is past the batches that skip_first_batches was asked to skip: "
        "leave out that call, since the state alone resumes the epoch"
    )
