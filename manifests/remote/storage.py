"""The Storage of any fsspec file system. A subclass says how to connect to one."""

import contextlib
import io
import logging
import os
from abc import abstractmethod
from collections.abc import Callable, Hashable
from typing import Any, BinaryIO, TypeVar

from fsspec import AbstractFileSystem

from manifests.errors import MissingFileError, ReleaseError
from manifests.remote.retry import diagnose, with_retries
from manifests.schema import MAX_FILE_BYTES
from manifests.storage import File, Storage

T = TypeVar("T")

UNCACHED = {"use_listings_cache": False, "skip_instance_cache": True}  # other builds change what a folder holds
WHOLE_FILE_BYTES = 1 << 30
_SHARDS_READ_AT_ONCE = 8  # by the loader's shuffle

# Keyed by process: a forked child must neither use nor close its parent's connections.
_filesystems: dict[tuple[int, type, Hashable], AbstractFileSystem] = {}
_whole_files: dict[File, bytes] = {}  # the latest that came from a server which ignores ranges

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
        return _RemoteFile(self, path)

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
            if diagnose(error).cause.startswith("HTTP 416"):  # the file ends before `start`, as an empty one does
                return b""
            raise


class _RemoteFile:
    def __init__(self, storage: RemoteStorage, path: str) -> None:
        self._storage, self._path, self._address = storage, path, storage.address(path)
        info = storage.retry("read", path, lambda: storage.call("info", self._address))
        if info["type"] != "file":
            raise MissingFileError(storage.locate(path))
        if info["size"] is None:
            raise ReleaseError(f"cannot read {storage.locate(path)}: the server does not give its size")
        self.size: int = info["size"]
        # Going straight to the end of a redirect saves a request per read, and the Hub rations those.
        self._final_address = info.get("url", self._address)

    def read(self, start: int, stop: int) -> bytes | memoryview:
        if not (whole := _whole_files.get(self)):
            data = self._storage.retry("read", self._path, lambda: self._fetch(start, stop))
            if len(data) <= stop - start:
                return data
            if len(data) > WHOLE_FILE_BYTES // _SHARDS_READ_AT_ONCE:
                raise ReleaseError(
                    f"cannot read {self._storage.locate(self._path)}: the server ignores range requests, and the file "
                    "is too large to hold; download the release, or serve it with another server, such as nginx"
                )
            whole = _whole_files[self] = data
            while sum(map(len, (kept := _whole_files.copy()).values())) > WHOLE_FILE_BYTES:
                _whole_files.pop(next(iter(kept)), None)
        return memoryview(whole)[start:stop]

    def _fetch(self, start: int, stop: int) -> bytes:
        address = self._final_address
        try:
            data = self._storage.read_range(address, start, stop)
        except Exception as error:
            if address == self._address or diagnose(error).may_pass:
                raise
            self._final_address = self._address  # a signed address expires, or is signed for one request
            return self._fetch(start, stop)
        if len(data) not in (max(0, min(stop, self.size) - start), self.size):
            raise ConnectionError("the reply was cut short")
        return data
