"""Where a release lives. Paths are relative to its root, and every failure is a ReleaseError that names one."""

import contextlib
import hashlib
import os
import re
import shutil
import uuid
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import BinaryIO, Protocol

from manifests.errors import DamageError, MissingFileError, ReleaseError
from manifests.schema import MAX_FILE_BYTES

PARTIAL_FOLDER = ".partial"
CHUNK_BYTES = 1 << 20
LFS_POINTER = b"version https://git-lfs"  # how the stand-in for a file that Git LFS has not fetched starts


class File(Protocol):
    size: int

    def read(self, start: int, stop: int) -> bytes | memoryview: ...


def sha256_of(files: Iterable[File], chunk_bytes: int = CHUNK_BYTES) -> str:
    """Of the files joined, read a chunk at a time."""
    digest = hashlib.sha256()
    for file in files:
        for start in range(0, file.size, chunk_bytes):
            digest.update(file.read(start, min(start + chunk_bytes, file.size)))
    return digest.hexdigest()


class Storage(ABC):
    """Holds no connection or descriptor of its own, so it can be pickled and forked."""

    remote: bool
    can_list = True  # a web server cannot, so `names` and `sizes` raise ReleaseError there
    hides_credentials = False  # whether it was opened with some, which `locate` leaves out

    @abstractmethod
    def locate(self, path: str = "") -> str:
        """The absolute path or URI, which never holds credentials."""

    @abstractmethod
    def open(self, path: str) -> File: ...

    @abstractmethod
    def write(self, path: str, data: bytes | memoryview, durable: bool = False) -> None:
        """Make the whole file appear at once. A durable one also survives a power cut."""

    @abstractmethod
    def write_large(self, path: str, source: BinaryIO) -> None:
        """As `write`, for all of an open file of up to some gigabytes. It is never held in memory whole."""

    @abstractmethod
    def delete(self, path: str) -> None: ...

    def delete_folder(self, folder: str) -> None:
        for path in self.sizes(folder):
            self.delete(path)

    @abstractmethod
    def names(self, folder: str = "") -> list[str]:
        """What a folder holds, sorted. A folder that is not there holds nothing."""

    @abstractmethod
    def sizes(self, folder: str) -> dict[str, int]:
        """The size of every file below a folder, by its path."""

    def free_bytes(self) -> int | None:
        """None where the store has no limit that can be asked for."""
        return None

    def remove_partial_files(self) -> None:  # noqa: B027
        """Remove what killed writers left half written."""

    def read_text(self, path: str) -> bytes:
        """A text file as it was written, even if Git has since given it Windows line ends."""
        text = self.read(path)
        self.refuse_lfs_pointer(path, text)
        return text.replace(b"\r\n", b"\n")

    def refuse_lfs_pointer(self, path: str, start: bytes | memoryview) -> None:
        if start[: len(LFS_POINTER)] == LFS_POINTER:
            raise DamageError(f"{self.locate(path)} is a Git LFS pointer: run `git lfs pull` in the clone")

    def refuse_past_limit(self, path: str, size: int) -> None:
        if size > MAX_FILE_BYTES:
            raise DamageError(f"{self.locate(path)} is past the limit of {MAX_FILE_BYTES >> 20} MiB per file")

    def read(self, path: str) -> bytes:
        file = self.open(path)
        self.refuse_past_limit(path, file.size)
        return bytes(file.read(0, file.size))


def local_path(location: str) -> Path:
    if not location:
        raise ReleaseError("the location is empty")
    if found := re.match(r"(\w\w+):/", location):
        raise ReleaseError(f"a URI starts with {found[1]}://, not {found[0]} (pass it as text: a Path drops a slash)")
    return Path(os.path.expanduser(location)).absolute()  # noqa: PTH111 (Path's raises on an unknown ~name)


@contextlib.contextmanager
def _as_release_error(action: str, path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if action == "read" and isinstance(error, FileNotFoundError | NotADirectoryError | IsADirectoryError):
            raise MissingFileError(str(path)) from error
        raise ReleaseError(f"cannot {action} {path}: {error.strerror}") from error


class _LocalFile:
    def __init__(self, path: Path) -> None:
        self._path = path
        with _as_release_error("read", path):
            self.size = path.stat().st_size

    def read(self, start: int, stop: int) -> bytes:
        with _as_release_error("read", self._path):
            descriptor = os.open(self._path, os.O_RDONLY)
            try:
                return os.pread(descriptor, stop - start, start)
            finally:
                os.close(descriptor)


class LocalStorage(Storage):
    remote = False

    def __init__(self, root: Path) -> None:
        self.root = root

    def locate(self, path: str = "") -> str:
        return str(self.root / path)

    def open(self, path: str) -> File:
        return _LocalFile(self.root / path)

    def write(self, path: str, data: bytes | memoryview, durable: bool = False) -> None:
        self._write(path, lambda file: file.write(data), durable)

    def write_large(self, path: str, source: BinaryIO) -> None:
        def copy(file: BinaryIO) -> None:
            source.seek(0)
            shutil.copyfileobj(source, file, CHUNK_BYTES)

        self._write(path, copy, durable=False)

    def _write(self, path: str, fill: Callable[[BinaryIO], object], durable: bool) -> None:
        target, partial = self.root / path, self.root / PARTIAL_FOLDER / uuid.uuid4().hex
        with _as_release_error("write", target):
            target.parent.mkdir(parents=True, exist_ok=True)
            for tries_left in (2, 1, 0):
                try:
                    partial.parent.mkdir(exist_ok=True)
                    with partial.open("wb") as file:
                        fill(file)
                        if durable:
                            file.flush()
                            os.fsync(file.fileno())
                    partial.replace(target)
                    return
                except OSError as error:
                    partial.unlink(missing_ok=True)
                    # Another build that finishes deletes the partial files, even those that this one is writing.
                    if not (tries_left and isinstance(error, FileNotFoundError | FileExistsError)):
                        raise

    def delete(self, path: str) -> None:
        with _as_release_error("delete", self.root / path):
            (self.root / path).unlink(missing_ok=True)

    def delete_folder(self, folder: str) -> None:
        with _as_release_error("delete", self.root / folder), contextlib.suppress(FileNotFoundError):
            shutil.rmtree(self.root / folder)

    def names(self, folder: str = "") -> list[str]:
        if self.root.is_file():
            raise ReleaseError(f"{self.root} is a file, not a folder")
        with _as_release_error("list", self.root / folder), contextlib.suppress(FileNotFoundError):
            return sorted(entry.name for entry in (self.root / folder).iterdir())
        return []

    def sizes(self, folder: str) -> dict[str, int]:
        sizes: dict[str, int] = {}
        with _as_release_error("list", self.root / folder), contextlib.suppress(FileNotFoundError):
            for entry in list(os.scandir(self.root / folder)):
                if entry.is_dir():
                    sizes |= self.sizes(f"{folder}/{entry.name}")
                elif entry.is_file():  # a link that leads nowhere is neither
                    sizes[f"{folder}/{entry.name}"] = entry.stat().st_size
        return sizes

    def free_bytes(self) -> int:
        return shutil.disk_usage(next(folder for folder in (self.root, *self.root.parents) if folder.exists())).free

    def remove_partial_files(self) -> None:
        shutil.rmtree(self.root / PARTIAL_FOLDER, ignore_errors=True)
