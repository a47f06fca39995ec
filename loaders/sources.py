"""Where episodes come from: a release, a live stream, or a part of one."""

import hashlib
import os
from bisect import bisect_left
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, Protocol, TypeAlias, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from loaders.errors import LoaderError, whole_number
from loaders.selection import Indices, as_array, common_run, in_full_runs, order_by_shape, round_up
from manifests import Episode, Release, open_release
from manifests.groups import StoredEpisode
from manifests.release import uniform_batch_sizes
from manifests.sequence import EpisodeSlice

T = TypeVar("T")
AnyEpisode: TypeAlias = Episode | StoredEpisode

REMOTE_READS = 16


class EpisodeSource(Protocol):
    """What the loader needs of a release. `factory.stream` offers the same without files."""

    @property
    def uri(self) -> str: ...
    @property
    def digest(self) -> str: ...
    @property
    def generator(self) -> str: ...
    @property
    def seed(self) -> int: ...
    @property
    def ramp(self) -> int: ...
    @property
    def remote(self) -> bool: ...
    @property
    def block(self) -> int: ...
    @property
    def shard_size(self) -> int: ...
    @property
    def group_size(self) -> int: ...
    def __len__(self) -> int: ...
    def read(self, start: int, stop: int) -> list[Episode]: ...


SourceLike: TypeAlias = str | os.PathLike[str] | EpisodeSlice | EpisodeSource


def open_source(source: SourceLike) -> EpisodeSource:
    if isinstance(source, str | os.PathLike):
        return open_release(os.fspath(source))
    if isinstance(source, EpisodeSlice):
        if source.indices.step < 0:
            raise LoaderError("the loader decides the order, so it takes no slice that runs backwards")
        return Part(
            cast(EpisodeSource, source.whole), source.indices if source.indices.step == 1 else as_array(source.indices)
        )
    if not hasattr(source, "group_size"):
        raise LoaderError(
            f"expected a path, a URI, a release or a live stream, not a {type(source).__name__}; "
            "for several, pass Mix({release: weight, ...}) or Stages({release: steps, ...}) to the loader"
        )
    return source


def concurrency(source: EpisodeSource) -> int:
    """How many reads are worth running at once. A source may say so itself, as a live stream does."""
    return getattr(source, "concurrency", REMOTE_READS if source.remote else 1)


def shards_grow(source: EpisodeSource) -> bool:
    """Whether the source is laid out like a release of format 2, whose later shards are larger than `shard_size`."""
    return getattr(source, "shards_grow", False)


def read_undecoded(source: EpisodeSource, start: int, stop: int) -> list[AnyEpisode]:
    """Like `source.read`, but episodes that come from files are left as bytes, to be decoded into their batch."""
    read: Callable[[int, int], Any] = getattr(source, "read_stored", source.read)
    return read(start, stop)


def episode_bytes(source: EpisodeSource) -> int | None:
    """About how large an episode is, if the source is stored."""
    whole, _ = whole_and_indices(source)
    if not isinstance(whole, Release):
        return None
    return max(1, whole.manifest.bytes // len(whole))


def whole_and_indices(source: EpisodeSource) -> tuple[EpisodeSource, Indices]:
    """The release or live stream behind a source, and which of its episodes the source holds."""
    return (source.whole, source.indices) if isinstance(source, Part) else (source, range(len(source)))


class Part:
    """The episodes of `whole` at `indices`, as a source of their own."""

    def __init__(self, whole: EpisodeSource, indices: Indices) -> None:
        if not len(indices):
            raise LoaderError(f"this slice or selection of {whole.uri} holds no episodes")
        first, stop = int(indices[0]), int(indices[-1]) + 1
        self.whole, self.indices = whole, range(first, stop) if stop - first == len(indices) else indices
        if isinstance(self.indices, range):
            name = f"[{first or ''}:{stop}]"
            self.uri = whole.uri + name
        else:
            name = f"[{hashlib.sha256(self.indices.astype('<i8').tobytes()).hexdigest()}]"
            self.uri = f"a selection of {whole.uri}"
        self.digest, self.generator, self.seed = whole.digest + name, whole.generator, whole.seed
        self.remote, self.concurrency = whole.remote, concurrency(whole)
        self.block, self.shard_size, self.group_size = whole.block, whole.shard_size, whole.group_size
        self.shards_grow = shards_grow(whole)
        self.ramp = bisect_left(self.indices, whole.ramp)
        self.by_shape: NDArray[np.int64] | None = None  # the order to shuffle from, where blocks are incomplete
        if not isinstance(self.indices, range) or first % whole.block:
            self._arrange(as_array(self.indices))

    def __len__(self) -> int:
        return len(self.indices)

    def read(self, start: int, stop: int) -> list[Episode]:
        """The part's own episodes `start` to `stop - 1`. Each keeps the index that it has in the whole."""
        return self._read(self.whole.read, start, stop)

    def read_stored(self, start: int, stop: int) -> list[AnyEpisode]:
        return self._read(partial(read_undecoded, self.whole), start, stop)

    def _read(self, read_whole: Callable[[int, int], list[T]], start: int, stop: int) -> list[T]:
        wanted = self.indices[start:stop]
        if isinstance(wanted, range):
            return read_whole(wanted.start, wanted.stop)
        runs: list[list[int]] = []  # each spans no group that is not needed
        for index in wanted.tolist():
            if not runs or index // self.group_size > runs[-1][-1] // self.group_size + 1:
                runs.append([])
            runs[-1].append(index)
        episodes = []
        for run in runs:
            neighbours = read_whole(run[0], run[-1] + 1)
            episodes += [neighbours[index - run[0]] for index in run]
        return episodes

    def _arrange(self, indices: NDArray[np.int64]) -> None:
        self.block = common_run(indices, self.whole.block)
        ramp = min(len(indices), round_up(self.ramp, self.whole.block))
        rest = order_by_shape(indices[ramp:], self.whole.block, self.block)
        self.by_shape = np.concatenate([np.arange(ramp), ramp + rest])
        # A shard's worth of the part, so that a window of the shuffle opens no more shards than it does in the whole.
        self.shard_size = max(1, len(indices) // len(np.unique(indices // self.whole.shard_size)))


class Head(Part):
    """The first episodes of a source. They load exactly as a release of only those episodes would.

    Args:
        source: A path, a URI, an open release, a part of one, or `factory.stream(...)`.
        n: How many episodes to keep.
    """

    def __init__(self, source: SourceLike, n: int) -> None:
        opened, n = open_source(source), whole_number("n", n, 1)
        if n > len(opened):
            raise LoaderError(f"{opened.uri} has {len(opened):,} episodes, not {n:,}")
        whole, indices = whole_and_indices(opened)
        super().__init__(whole, indices[:n])
        self.digest = f"{opened.digest}[:{n}]"


class Select(Part):
    """The episodes of a release whose ω meets a condition. `indices` lists them.

    Args:
        source: A path, a URI, an open release or a part of one.
        where: Takes an episode's ω, and says whether to keep the episode. By default all are kept.
        block: Keep only whole runs of this many episodes of one shape, so that a batch size that divides it
            always gives one shape and one split. By default no episode that meets the condition is dropped.
    """

    def __init__(
        self, source: SourceLike, where: Callable[[dict[str, Any]], object] | None = None, *, block: int = 1
    ) -> None:
        whole, within = whole_and_indices(open_source(source))
        if not isinstance(whole, Release):
            raise LoaderError(f"{whole.uri} has no stored ω to select by: build a release")
        if whole_number("block", block, 1) not in (sizes := uniform_batch_sizes(whole.block)):
            raise LoaderError(f"block must divide the release's own; these work: {', '.join(map(str, sizes))}")
        indices = as_array(within) if where is None else _matching(whole, as_array(within), where)
        kept = indices[in_full_runs(indices, whole.block, block)]
        if len(indices) and not len(kept):
            raise LoaderError(f"no {block} of the {len(indices):,} selected episodes share a block: lower block")
        super().__init__(whole, kept)


def _matching(release: Release, indices: NDArray[np.int64], where: Callable[[Any], object]) -> NDArray[np.int64]:
    if not callable(where):
        raise LoaderError('where is a function of ω, such as lambda omega: omega["scm"]["family"] == "hybrid"')

    def in_shard(candidates: NDArray[np.int64]) -> NDArray[np.int64]:
        omegas, kept = release.omegas(release.shard_of(int(candidates[0]))), []
        for index in candidates.tolist():
            try:
                kept.append(bool(where(omegas[index])))
            except KeyError as error:
                raise LoaderError(
                    f"the ω of episode {index} has no key {error}: it holds only what that episode drew, "
                    "so test for the key first"
                ) from error
        return candidates[kept]

    shards = np.split(indices, np.flatnonzero(np.diff(np.searchsorted(release.shard_starts, indices, "right"))) + 1)
    with ThreadPoolExecutor(concurrency(release)) as threads:
        return np.concatenate(list(threads.map(in_shard, shards)))
