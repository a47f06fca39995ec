"""Indexing and slicing for anything that can read a run of episodes."""

import operator
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from typing import overload

from manifests.episode import Episode


class EpisodeSequence(Sequence[Episode]):
    """A release or a live stream. Nothing is read until it is asked for."""

    uri: str

    @abstractmethod
    def read(self, start: int, stop: int) -> list[Episode]:
        """Episodes `start` to `stop - 1`."""

    @abstractmethod
    def iterate(self, start: int, stop: int) -> Iterator[Episode]:
        """The same episodes, a few at a time."""

    @overload
    def __getitem__(self, index: int) -> Episode: ...
    @overload
    def __getitem__(self, index: slice) -> "EpisodeSlice": ...
    def __getitem__(self, index: int | slice) -> "Episode | EpisodeSlice":
        if isinstance(index, slice):
            return EpisodeSlice(self, range(len(self))[index])
        if not -len(self) <= index < len(self):
            raise IndexError(f"there is no episode {index} among the {len(self):,} of {self.uri}")
        start = operator.index(index) % len(self)
        return self.read(start, start + 1)[0]

    def __iter__(self) -> Iterator[Episode]:
        return self.iterate(0, len(self))


class EpisodeSlice(Sequence[Episode]):
    """`release[start:stop]`: episodes that are read when they are asked for, and a source for the loader."""

    def __init__(self, whole: EpisodeSequence, indices: range) -> None:
        self.whole, self.indices = whole, indices

    def __len__(self) -> int:
        return len(self.indices)

    @overload
    def __getitem__(self, index: int) -> Episode: ...
    @overload
    def __getitem__(self, index: slice) -> "EpisodeSlice": ...
    def __getitem__(self, index: int | slice) -> "Episode | EpisodeSlice":
        if isinstance(index, slice):
            return EpisodeSlice(self.whole, self.indices[index])
        return self.whole[self.indices[index]]

    def __iter__(self) -> Iterator[Episode]:
        if self.indices.step == 1 and self.indices:
            return self.whole.iterate(self.indices.start, self.indices.stop)
        return map(self.whole.__getitem__, self.indices)

    def __add__(self, other: Sequence[Episode]) -> list[Episode]:
        return [*self, *other]

    def __radd__(self, other: Sequence[Episode]) -> list[Episode]:
        return [*other, *self]

    def __repr__(self) -> str:
        return f"<{len(self):,} episodes of {self.whole.uri}: {self.indices}>"
