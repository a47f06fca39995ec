"""A release, opened for reading."""

import contextlib
import functools
import operator
import os
from collections.abc import Iterator, Sequence
from typing import Any, overload

from manifests.episode import Episode
from manifests.errors import DamageError, ReleaseError
from manifests.reader import ShardReader
from manifests.storage import Storage
from manifests.versions import find_manifest, read_manifest, version_path

OPEN_SHARDS = 64  # shards whose index a process keeps; none of them holds a file descriptor
_GROUPS_A_READ = 8


def open_release(location: str | os.PathLike[str], version: int | None = None) -> "Release":
    """Open a folder, an s3:// URI or a manifest inside one. A folder opens at its newest version by default."""
    return Release(*find_manifest(location, version))


def uniform_batch_sizes(block: int) -> list[int]:
    """The sizes at which no batch spans two blocks, so that each has one shape and one split."""
    return [size for size in range(1, block + 1) if block % size == 0]


class Release(Sequence[Episode]):
    """The episodes of one version, each checked as it is read. Safe across threads, forks and pickling."""

    def __init__(self, storage: Storage, manifest_path: str) -> None:
        self.storage, self.manifest_path = storage, manifest_path
        self.manifest, self.digest = read_manifest(storage, manifest_path)
        self.uri, self.remote = storage.locate(), storage.remote
        self.name, self.seed, self.ordered = self.manifest.name, self.manifest.seed, self.manifest.ordered
        self.block, self.shard_size = self.manifest.block, self.manifest.shard_size
        self.group_size = self.manifest.group_size
        self._reader = functools.lru_cache(OPEN_SHARDS)(self._new_reader)

    def read(self, start: int, stop: int) -> list[Episode]:
        """Episodes `start` to `stop - 1`, from only the groups that hold them."""
        if not 0 <= start <= stop <= len(self):
            raise IndexError(f"episodes {start}:{stop} are outside a release of {len(self):,}")
        episodes = []
        while start < stop:
            number, offset = divmod(start, self.shard_size)
            count = min(stop - start, self.shard_size - offset)
            episodes += self._reader(os.getpid(), number).read(offset, offset + count)
            start += count
        return episodes

    def __len__(self) -> int:
        return self.manifest.episodes

    @overload
    def __getitem__(self, index: int) -> Episode: ...
    @overload
    def __getitem__(self, index: slice) -> list[Episode]: ...
    def __getitem__(self, index: int | slice) -> Episode | list[Episode]:
        if isinstance(index, slice):
            wanted = range(len(self))[index]
            return self.read(wanted[0], wanted[-1] + 1) if wanted and wanted.step == 1 else [self[i] for i in wanted]
        if not -len(self) <= index < len(self):
            raise IndexError(f"there is no episode {index} in a release of {len(self):,}")
        start = operator.index(index) % len(self)
        return self.read(start, start + 1)[0]

    def __iter__(self) -> Iterator[Episode]:
        step = self.group_size * (_GROUPS_A_READ if self.remote else 1)
        for start in range(0, len(self), step):
            yield from self.read(start, min(start + step, len(self)))

    def __repr__(self) -> str:
        return f"<Release {self.uri}, version {self.manifest.version}: {len(self):,} episodes>"

    def __reduce__(self) -> tuple[Any, ...]:
        # The version's own manifest stays put when the release grows, unlike manifest.json.
        paths = self.manifest_path, version_path(self.manifest)
        return _reopen, (self.storage, paths, self.digest)

    def _new_reader(self, _process: int, number: int) -> ShardReader:
        """Cached by process, since a forked child must not share its parent's locks and connections."""
        return ShardReader(self.storage, self.manifest, number, self.manifest.shards[number])


def _reopen(storage: Storage, paths: tuple[str, ...], digest: str) -> Release:
    for path in paths:
        with contextlib.suppress(DamageError):
            if (release := Release(storage, path)).digest == digest:
                return release
    raise ReleaseError(f"{storage.locate()} has been replaced since it was opened")
