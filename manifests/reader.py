"""Reads one shard. The manifest vouches for the index, and the index for every byte that is read."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from manifests.codecs import FILES
from manifests.episode import Episode
from manifests.errors import DamageError
from manifests.groups import decode_group
from manifests.invariants import checksum
from manifests.schema import D, Shard, ShardIndex, Span, Spec, index_path, parse, sha256
from manifests.storage import File, Storage

T = TypeVar("T")
R = TypeVar("R")

# A process that has read this many groups of a remote shard fetches its small files whole, which leaves one request
# a group. One that reads only its rank's few groups never pays for them.
_READS_BEFORE_KEEPING = 4


def read_document(storage: Storage, path: str, model: type[D], digest: str) -> D:
    text = storage.read(path)
    if sha256(text) != digest:
        raise DamageError(f"{storage.locate(path)} is damaged: its SHA-256 is not the one in the manifest")
    return parse(model, text, storage.locate(path))


class MemoryFile:
    def __init__(self, data: bytes) -> None:
        self.data, self.size = data, len(data)

    def read(self, start: int, stop: int) -> bytes:
        return self.data[start:stop]


class ShardReader:
    """Safe to share between threads, but not between processes."""

    def __init__(self, storage: Storage, spec: Spec, number: int, shard: Shard) -> None:
        self._storage, self._spec, self._number, self._shard = storage, spec, number, shard
        self._lock = threading.Lock()
        self._index: ShardIndex | None = None
        self._files: list[File] = []
        self._reads = 0

    def read_group(self, position: int) -> list[Episode]:
        with self._lock:
            index = self._index = self._index or self._open()
            self._reads += 1
            keep = self._storage.remote and self._reads == _READS_BEFORE_KEEPING
        if keep:
            self._keep(index.groups[position].spans[1:])
        group, at = index.groups[position], position * self._spec.group_size
        data = self._fetch(group.spans)
        if checksum(data) != group.checksum:
            raise self._damage(f"the bytes of episode {index.first + at} and its group fail their checksum")
        try:
            return decode_group(data, group, index.headers[at : at + self._spec.group_size], index.first + at)
        except ValueError as error:
            raise self._damage(f"its index does not describe episode {index.first + at}") from error

    def open_file(self, path: str) -> File:
        return self._storage.open(path)

    def _open(self) -> ShardIndex:
        shard = self._shard
        self._files = self._each(self.open_file, [shard.path + name for name in FILES[self._spec.format]])
        sizes = [file.size for file in self._files]
        if sum(sizes) != shard.bytes:
            raise self._damage(f"it holds {sum(sizes):,} bytes, and the manifest lists {shard.bytes:,}")
        index = read_document(
            self._storage, index_path(self._number, shard.index_sha256), ShardIndex, shard.index_sha256
        )
        expected = (
            self._number * self._spec.shard_size,
            shard.episodes,
            -(-shard.episodes // self._spec.group_size),
            sizes,
        )
        if (index.first, len(index.headers), len(index.groups), index.sizes) != expected:
            raise self._damage("its index describes another shard")
        if checksum(self._fetch(index.frame)) != index.frame_checksum:
            raise self._damage("its metadata fails its checksum")
        return index

    def _fetch(self, spans: list[Span]) -> bytes:
        files = self._files
        inside = all(file < len(files) and start <= stop <= files[file].size for file, start, stop in spans)
        if not inside or sum(stop - start for _, start, stop in spans) > self._shard.bytes:
            raise self._damage("its index points outside it")
        return b"".join(self._each(lambda span: files[span.file].read(span.start, span.stop), spans))

    def _keep(self, spans: list[Span]) -> None:
        def fetch(span: Span) -> None:
            file = self._files[span.file]
            self._files[span.file] = MemoryFile(file.read(0, file.size))

        self._each(fetch, [span for span in spans if span.file < len(self._files)])

    def _each(self, function: Callable[[T], R], items: list[T]) -> list[R]:
        if not self._storage.remote or len(items) < 2:
            return list(map(function, items))
        with ThreadPoolExecutor(len(items)) as pool:
            return list(pool.map(function, items))

    def _damage(self, cause: str) -> DamageError:
        return DamageError(f"{self._storage.locate(self._shard.path)} is damaged: {cause}")
