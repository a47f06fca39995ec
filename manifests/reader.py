"""Reads one shard. The manifest holds the index's hash, and the index holds a checksum of every byte that is read."""

import operator
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from pydantic import Field

from manifests.cache import ReadCache
from manifests.codecs import FILES
from manifests.episode import Episode
from manifests.errors import DamageError
from manifests.groups import StoredEpisode, split_group
from manifests.invariants import checksum
from manifests.schema import MAX_FILE_BYTES, MAX_SHARD_EPISODES, D, Header, Shard, ShardIndex, Span, Spec, parse, sha256
from manifests.storage import LFS_POINTER, File, Storage

T = TypeVar("T")
R = TypeVar("R")
CheckedGroup = tuple[ShardIndex, int, bytes | memoryview]  # its shard's index, its position there, and its bytes
_SMALL_GROUP_BYTES = 1 << 16  # below this, a call to a local file costs more than its bytes do


class _IndexToRead(ShardIndex):
    """Its headers pass the same checks, but are plain tuples: quicker to make, and ignored by the garbage collector."""

    headers: list[tuple[*Header.__annotations__.values()]] = Field(  # type: ignore[valid-type, assignment]
        max_length=MAX_SHARD_EPISODES, fail_fast=True
    )


def read_document(storage: Storage, path: str, model: type[D], digest: str, cache: ReadCache | None = None) -> D:
    text = cache.get(digest, "json") if cache else None
    if not text or sha256(text) != digest:
        text = storage.read_text(path)
        if sha256(text) != digest:
            raise DamageError(f"{storage.locate(path)} is damaged: its SHA-256 is not the one in the manifest")
        if cache:
            cache.put(digest, "json", text)
    return parse(model, text, storage.locate(path))


class BufferedRange:
    """Bytes of a file, held in memory."""

    def __init__(self, data: bytes | memoryview, start: int, file_size: int) -> None:
        self._data, self._start, self.size = memoryview(data), start, file_size

    @classmethod
    def of(cls, file: File, start: int, stop: int) -> "BufferedRange":
        return cls(file.read(start, stop), start, file.size)

    def read(self, start: int, stop: int) -> bytes | memoryview:
        return self._data[start - self._start : stop - self._start]


class ShardReader:
    """Safe to share between threads, but not between processes."""

    def __init__(self, storage: Storage, spec: Spec, shard: Shard, cache: ReadCache | None = None) -> None:
        self._storage, self._spec, self._shard = storage, spec, shard
        self._cache, self._lock = cache, threading.Lock()
        self._index: ShardIndex | None = None
        self._opened: tuple[ShardIndex, list[File]] | None = None

    def read(self, start: int, stop: int) -> list[Episode]:
        """Episodes by their position in the shard, from only the groups that hold them."""
        return [episode.decode() for episode in self.read_stored(start, stop)]

    def read_stored(self, start: int, stop: int) -> list[StoredEpisode]:
        """The same episodes, checked but not decoded."""
        size = self._spec.group_size
        positions = range(start // size, -(-stop // size))
        groups = self._cached_groups(self._cache, positions) if self._cache else self._stored_groups(positions)
        episodes = [episode for index, position, data in groups for episode in self._split(index, position, data)]
        return episodes[start % size :][: stop - start]

    def open_files(self) -> list[File]:
        shard = self._shard
        paths = [shard.path + name for name in FILES[self._spec.format]]
        files = self._map(self._open_file, paths)
        if (size := sum(file.size for file in files)) != shard.bytes:
            for path, file in zip(paths, files, strict=True):
                self._storage.refuse_lfs_pointer(path, file.read(0, min(file.size, len(LFS_POINTER))))
            raise self.damage_error(f"it holds {size:,} bytes, and the manifest lists {shard.bytes:,}")
        return files

    def read_from(self, files: list[File]) -> None:
        """Read from files that the caller has fetched already."""
        self._opened = self._open(files)

    def damage_error(self, cause: str) -> DamageError:
        return DamageError(f"{self._storage.locate(self._shard.path)} is damaged: {cause}")

    def _open_file(self, path: str) -> File:
        if not path.endswith(".json"):
            return self._storage.open(path)
        text = self._storage.read_text(path)  # Zarr's metadata, whose line ends Git may have changed
        return BufferedRange(text, 0, len(text))

    def _read_index(self) -> ShardIndex:
        """The index, checked against the manifest."""
        if not self._index:
            spec, shard = self._spec, self._shard
            index = read_document(self._storage, shard.index_path, _IndexToRead, shard.index_sha256, self._cache)
            expected = spec.place_of(shard).first, shard.episodes, -(-shard.episodes // spec.group_size)
            if (index.first, len(index.headers), len(index.groups)) != expected:
                raise self.damage_error("its index describes another shard")
            self._index = index
        return self._index

    def _open(self, files: list[File]) -> tuple[ShardIndex, list[File]]:
        """Check the index against the files."""
        index, sizes = self._read_index(), [file.size for file in files]
        if index.sizes != sizes:
            raise self.damage_error("its index describes another shard")
        for spans in (index.frame, *(group.spans for group in index.groups)):
            asked = 0
            for file, start, stop in spans:
                if not (file < len(sizes) and start <= stop <= sizes[file]):
                    raise self.damage_error("its index points outside it")
                asked += stop - start
            if asked > MAX_FILE_BYTES:
                raise self.damage_error(f"its index asks for over {MAX_FILE_BYTES >> 20} MiB at once")
        frame = self._map(lambda span: checksum(files[span.file].read(span.start, span.stop)), index.frame)
        if frame != index.frame_checksums:
            raise self.damage_error("its metadata fails its checksum")
        return index, files

    def _fetch(self, index: ShardIndex, files: list[File], positions: range) -> list[File]:
        """Fetch adjacent groups in one request per file."""
        first_and_last = zip(index.groups[positions[0]].spans, index.groups[positions[-1]].spans, strict=False)
        spans = [Span(first.file, first.start, max(first.stop, last.stop)) for first, last in first_and_last]
        ranges = dict(
            self._map(lambda span: (span.file, BufferedRange.of(files[span.file], span.start, span.stop)), spans)
        )
        return [ranges.get(number, file) for number, file in enumerate(files)]

    def _stored_groups(self, positions: range) -> Iterator[CheckedGroup]:
        with self._lock:
            if not self._opened:
                requests: list[Callable[[], Any]] = [self.open_files, self._read_index]
                self._opened = self._open(self._map(operator.call, requests)[0])
            index, files = self._opened
        are_small = len(positions) > 1 and self._shard.bytes < _SMALL_GROUP_BYTES * len(index.groups)
        if (self._storage.remote or are_small) and not isinstance(files[0], BufferedRange):
            files = self._fetch(index, files, positions)
        for position in positions:
            group = index.groups[position]
            parts = [files[file].read(start, stop) for file, start, stop in group.spans]
            data = parts[0] if len(parts) == 1 else b"".join(parts)
            if checksum(data) != group.checksum:
                first = index.first + position * self._spec.group_size
                raise self.damage_error(f"the bytes of episode {first} and its group fail their checksum")
            yield index, position, data

    def _cached_groups(self, cache: ReadCache, positions: range) -> list[CheckedGroup]:
        """The shard's files are opened only if a group is missing from the cache."""
        with self._lock:
            index, digest = self._read_index(), self._shard.index_sha256
        found: dict[int, CheckedGroup] = {}
        for position in positions:
            if (cached := cache.get(digest, position)) and checksum(cached) == index.groups[position].checksum:
                found[position] = index, position, cached
        if missing := [position for position in positions if position not in found]:
            for _, position, data in self._stored_groups(range(missing[0], missing[-1] + 1)):
                if position not in found:
                    cache.put(digest, position, data)
                    found[position] = index, position, data
        return [found[position] for position in positions]

    def _split(self, index: ShardIndex, position: int, data: bytes | memoryview) -> list[StoredEpisode]:
        try:
            return split_group(data, index, position, self._spec.group_size)
        except ValueError as error:
            first = index.first + position * self._spec.group_size
            raise self.damage_error(f"its index does not describe episode {first}") from error

    def _map(self, function: Callable[[T], R], items: list[T]) -> list[R]:
        """In parallel where each call waits for a request."""
        if not self._storage.remote or len(items) < 2:
            return list(map(function, items))
        with ThreadPoolExecutor(len(items)) as pool:
            return list(pool.map(function, items))
