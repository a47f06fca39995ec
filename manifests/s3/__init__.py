"""Releases on S3 and on the stores that speak its protocol."""

import os
import random
import time
from collections.abc import Callable
from typing import TypeVar

from pyarrow import fs

from manifests.errors import MissingFileError, ReleaseError
from manifests.s3.address import Address, parse_uri
from manifests.s3.connection import ERRORS, Connection, cause, is_denial
from manifests.storage import File, Storage

T = TypeVar("T")

RETRY_SECONDS = 20.0
RETRY_SECONDS_IF_DENIED = 1.0  # throttling is sometimes reported as a denial

# Keyed by process: a forked child must neither use nor close its parent's connections.
_connections: dict[tuple[int, Address], Connection] = {}
_jitter = random.SystemRandom()


class S3Storage(Storage):
    remote = True

    def __init__(self, uri: str) -> None:
        self._address = parse_uri(uri)

    def locate(self, path: str = "") -> str:
        return f"s3://{self._full_path(path)}{self._address.query}"

    def open(self, path: str) -> File:
        return _S3File(self, path)

    def write(self, path: str, data: bytes | memoryview, durable: bool = False) -> None:
        self._retry("write", path, lambda store: store.writer.put_object(**self._object(path), Body=bytes(data)))

    def delete(self, path: str) -> None:
        self._retry("delete", path, lambda store: store.writer.delete_object(**self._object(path)))

    def names(self, folder: str = "") -> list[str]:
        return sorted(entry.base_name for entry in self._list(folder, recursive=False))

    def sizes(self, folder: str) -> dict[str, int]:
        start = len(self._full_path("")) + 1
        return {entry.path[start:]: entry.size for entry in self._list(folder, recursive=True) if entry.is_file}

    def _list(self, folder: str, recursive: bool) -> list[fs.FileInfo]:
        selector = fs.FileSelector(self._full_path(folder), allow_not_found=True, recursive=recursive)
        return self._retry("list", folder, lambda store: store.reader.get_file_info(selector))

    def _retry(self, action: str, path: str, request: Callable[[Connection], T]) -> T:
        """Make a request, and repeat it with growing pauses for as long as its failure may pass."""
        pause, first_failure = 0.05, None
        while True:
            try:
                return request(self._connection())
            except FileNotFoundError as error:
                raise MissingFileError(self.locate(path)) from error
            except ERRORS as error:
                first_failure = first_failure or time.monotonic()
                if time.monotonic() - first_failure >= (RETRY_SECONDS_IF_DENIED if is_denial(error) else RETRY_SECONDS):
                    raise ReleaseError(f"cannot {action} {self.locate(path)}: {cause(error)}") from None
            time.sleep(pause * _jitter.uniform(0.5, 1))
            pause = min(2 * pause, 2.0)

    def _full_path(self, path: str) -> str:
        return f"{self._address.bucket}/{self._address.prefix}{path}".rstrip("/")

    def _object(self, path: str) -> dict[str, str]:
        return {"Bucket": self._address.bucket, "Key": self._address.prefix + path}

    def _connection(self) -> Connection:
        key = os.getpid(), self._address._replace(prefix="")
        if key not in _connections:
            _connections[key] = Connection(self._address)
        return _connections[key]


class _S3File:
    def __init__(self, storage: S3Storage, path: str) -> None:
        self._storage, self._path = storage, path
        self._file = storage._retry("read", path, lambda store: store.reader.open_input_file(storage._full_path(path)))
        self.size: int = self._file.size()

    def read(self, start: int, stop: int) -> bytes:
        return self._storage._retry("read", self._path, lambda _: self._file.read_at(stop - start, start))
