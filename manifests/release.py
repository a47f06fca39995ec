"""A release, opened for reading."""

import contextlib
import functools
import os
from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate
from typing import Any

from manifests.cache import ReadCache, open_cache
from manifests.episode import Episode
from manifests.errors import DamageError, ReleaseError
from manifests.groups import StoredEpisode
from manifests.reader import ShardReader
from manifests.schema import sha256
from manifests.sequence import EpisodeSequence
from manifests.storage import Storage
from manifests.verify import read_shard_manifest
from manifests.versions import find_manifest, manifest_text, read_manifest, version_path

# A process keeps the indexes of enough shards for both. None of them holds a file descriptor.
OPEN_SHARDS, OPEN_EPISODES = 64, 1 << 16
ENDLESS = 2**62  # the length of a sequence of episodes that never runs out
_GROUPS_PER_READ = 8


def open_release(
    location: str | os.PathLike[str],
    version: int | None = None,
    *,
    cache: str | os.PathLike[str] | None = None,
    cache_size: int | str | None = None,
) -> "Release":
    """Open a release for reading.

    Args:
        location: A folder, a URI, or a manifest inside either.
        version: The number of the version to open. By default, a folder opens at its newest.
        cache: A local folder that keeps what is read from a remote release. By default FACTORY_READ_CACHE, if set.
        cache_size: Its bound, in bytes or like "200GB". By default FACTORY_READ_CACHE_SIZE, or else 50 GB.
    """
    storage, path = find_manifest(location, version)
    return Release(storage, path, open_cache(cache, cache_size) if storage.remote else None)


def uniform_batch_sizes(block: int) -> list[int]:
    """The sizes at which no batch spans two blocks, so that each has one shape and one split."""
    return [size for size in range(1, block + 1) if block % size == 0]


class Release(EpisodeSequence):
    """The episodes of one version, each checked as it is read. Safe across threads, forks and pickling.

    Args:
        storage: Where the release lives. `open_release` finds the arguments from a location.
        manifest_path: The version's manifest, relative to `storage`.
        cache: Keeps what is read.
    """

    def __init__(self, storage: Storage, manifest_path: str, cache: ReadCache | None = None) -> None:
        self.storage, self.manifest_path, self._cache = storage, manifest_path, cache
        self.manifest, self.digest = read_manifest(storage, manifest_path)
        self.uri, self.remote = storage.locate(), storage.remote
        self.name, self.seed, self.ordered = self.manifest.name, self.manifest.seed, self.manifest.ordered
        self.block, self.shard_size = self.manifest.block, self.manifest.shard_size
        self.group_size = self.manifest.group_size
        self.shape_ranges = self.manifest.recipe.get("shape", {})
        self.generator = self.manifest.recipe.get("generator", "oprior")
        self.shards_grow = self.manifest.format_version > 1
        sizes = [shard.episodes for shard in self.manifest.shards]
        self.shard_starts = list(accumulate(sizes, initial=0))  # and last, the release's length
        self._reader = functools.lru_cache(max(OPEN_SHARDS, OPEN_EPISODES // max(*sizes, 16)))(self._new_reader)

    @property
    def ramp(self) -> int:
        """How many episodes at the start run from easy to hard. Those past a curriculum's horizon are all alike."""
        curriculum = self.manifest.recipe.get("curriculum") or {}
        return min(len(self), curriculum.get("horizon", len(self))) if self.ordered else 0

    def crlf_digest(self) -> str:
        """What version 0.1.0 took for the digest in a clone with Windows line ends, and saved in its loader states."""
        return sha256(manifest_text(self.manifest).replace(b"\n", b"\r\n"))

    def shard_of(self, index: int) -> int:
        """The position, among the manifest's shards, of the one that holds an episode."""
        return bisect_right(self.shard_starts, index) - 1

    def omegas(self, shard: int) -> dict[int, dict[str, Any]]:
        """The ω of a shard's episodes by index, from its manifest. No table is read."""
        records = read_shard_manifest(self.storage, self.manifest.shards[shard]).episodes
        return {record.index: record.omega for record in records}

    def read(self, start: int, stop: int) -> list[Episode]:
        """Episodes `start` to `stop - 1`, from only the groups that hold them."""
        return [episode.decode() for episode in self.read_stored(start, stop)]

    def read_stored(self, start: int, stop: int) -> list[StoredEpisode]:
        """The same episodes, checked but not decoded, for a caller that decodes many at once."""
        if not 0 <= start <= stop <= len(self):
            raise IndexError(f"episodes {start}:{stop} are outside a release of {len(self):,}")
        episodes = []
        while start < stop:
            number = self.shard_of(start)
            offset, count = start - self.shard_starts[number], min(stop, self.shard_starts[number + 1]) - start
            episodes += self._reader(os.getpid(), number).read_stored(offset, offset + count)
            start += count
        return episodes

    def __len__(self) -> int:
        return self.manifest.episodes

    def iterate(self, start: int, stop: int) -> Iterator[Episode]:
        size = self.group_size * (_GROUPS_PER_READ if self.remote else 1)
        for first in range(start - start % size, stop, size):
            yield from self.read(max(first, start), min(first + size, stop))

    def __repr__(self) -> str:
        return f"<Release {self.uri}, version {self.manifest.version}: {len(self):,} episodes>"

    def __reduce__(self) -> tuple[Any, ...]:
        # The version's own manifest stays put when the release grows, unlike manifest.json.
        paths = self.manifest_path, version_path(self.manifest)
        return _reopen, (self.storage, paths, self.digest, self._cache)

    def _new_reader(self, _process: int, number: int) -> ShardReader:
        """Cached by process, since a forked child must not share its parent's locks and connections."""
        return ShardReader(self.storage, self.manifest, self.manifest.shards[number], self._cache)


def _reopen(storage: Storage, paths: tuple[str, ...], digest: str, cache: ReadCache | None = None) -> Release:
    for path in paths:
        with contextlib.suppress(DamageError):
            if (release := Release(storage, path, cache)).digest == digest:
                return release
    raise ReleaseError(f"{storage.locate()} has been replaced since it was opened")
