"""The Storage of any fsspec file system. A subclass says how to connect to one."""

import contextlib
import io
import logging
import os
from abc import abstractmethod
from collections.abc import Callable, Hashable
from functools import partial
from typing import Any, BinaryIO, TypeVar

from fsspec import AbstractFileSystem

from manifests.errors import MissingFileError, ReleaseError
from manifests.remote.file import Found, ReadRange, RemoteFile
from manifests.remote.retry import diagnose, with_retries
from manifests.schema import MAX_FILE_BYTES
from manifests.storage import File, Storage

T = TypeVar("T")

UNCACHED = {"use_listings_cache": False, "skip_instance_cache": True}  # other builds change what a folder holds

# Keyed by process: a forked child must neither use nor close its parent's connections.
_filesystems: dict[tuple[int, type, Hashable], AbstractFileSystem] = {}

# These would log signed URLs and tokens. One whose level the user has set is left alone.
for _logger in map(logging.getLogger, ("fsspec.http", "botocore", "aiobotocore", "gcsfs", "azure")):
    _logger.setLevel(_logger.level or logging.CRITICAL)


class RemoteStorage(Storage):
    remote = True
    uri: str  # without a query
    query = ""  # the URI's options, with their "?"
    root: str  # as the file system names it
    settings: Hashable = ()  # storages of one class with equal settings share their connections

    @abstractmethod
    def connect(self) -> AbstractFileSystem: ...

    @abstractmethod
    def upload(self, address: str, source: BinaryIO) -> None:
        """Make a whole file appear at once, without holding it in memory."""

    def address(self, path: str) -> str:
        return f"{self.root}/{path}".rstrip("/")

    def locate(self, path: str = "") -> str:
        return f"{self.uri}/{path}".rstrip("/") + self.query

    def open(self, path: str) -> File:
        return RemoteFile(self.locate(path), partial(self._find, path), partial(self.read_range, self.address(path)))

    def _find(self, path: str) -> Found:
        info = self.call("info", address := self.address(path))
        if info["type"] != "file":
            raise MissingFileError(self.locate(path))
        if info["size"] is None:
            raise ReleaseError(f"cannot read {self.locate(path)}: the server does not give its size")
        return Found(info["size"], self.shortcut(address, info))

    def shortcut(self, address: str, info: dict[str, Any]) -> ReadRange | None:
        """A cheaper way to read a file again and again, if there is one."""
        return None

    def read(self, path: str) -> bytes:
        """In one request, whose range bounds the reply."""
        data = self.retry("read", path, lambda: self.read_range(self.address(path), 0, MAX_FILE_BYTES + 1))
        self.refuse_past_limit(path, len(data))
        return data

    def write(self, path: str, data: bytes | memoryview, durable: bool = False) -> None:
        self.write_large(path, io.BytesIO(data))

    def write_large(self, path: str, source: BinaryIO) -> None:
        def from_the_start() -> None:
            source.seek(0)
            self.upload(self.address(path), source)

        self.retry("write", path, from_the_start)

    def delete(self, path: str) -> None:
        with contextlib.suppress(MissingFileError):
            self.retry("delete", path, lambda: self.call("rm_file", self.address(path)))

    def names(self, folder: str = "") -> list[str]:
        return sorted(self._list(folder, lambda address: self.call("ls", address, detail=True)))

    def sizes(self, folder: str) -> dict[str, int]:
        entries = self._list(folder, lambda address: self.call("find", address, detail=True).values())
        return {f"{folder}/{name}": entry["size"] for name, entry in entries.items()}

    def _list(self, folder: str, request: Callable[[str], Any]) -> dict[str, dict[str, Any]]:
        """Entries by their path below the folder. A store may also list the folder itself, which is left out."""
        inside = self.address(folder) + "/"
        with contextlib.suppress(MissingFileError):
            entries = self.retry("list", folder, lambda: request(self.address(folder)))
            named = ((entry["name"].rstrip("/"), entry) for entry in entries)
            return {name.removeprefix(inside): entry for name, entry in named if name.startswith(inside)}
        return {}

    def retry(self, action: str, path: str, request: Callable[[], T]) -> T:
        return with_retries(action, self.locate(path), request)

    def call(self, method: str, address: str, *arguments: Any, **keywords: Any) -> Any:
        key = os.getpid(), type(self), self.settings
        filesystem = _filesystems.get(key) or _filesystems.setdefault(key, self.connect())
        return getattr(filesystem, method)(address, *arguments, **keywords)

    def read_range(self, address: str, start: int, stop: int) -> bytes:
        try:
            return self.call("cat_file", address, start=start, end=stop) if start < stop else b""
        except Exception as error:
            if diagnose(error).status == 416:  # the file ends before `start`, as an empty one does
                return b""
            raise
