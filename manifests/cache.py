"""Keeps what was read from remote releases on a local disk, for all the processes of a node.

An entry is one file. Its reader checks it against the release's own checksum, so a damaged or half-written entry is
only a miss, and reading takes no lock.
"""

import contextlib
import fcntl
import os
import re
from collections.abc import Iterator
from pathlib import Path

from pydantic import ByteSize, TypeAdapter, ValidationError

from manifests.errors import ReleaseError
from manifests.storage import local_path

DEFAULT_SIZE = "50GB"
SMALLEST_SIZE = 100_000  # less is surely a slip, such as 50 for 50GB
SHARE_KEPT = 0.9  # a full cache is cut to this, so that it is seldom scanned
_DISK_BLOCK = 4096
_ENTRY_NAME = re.compile(r"[0-9a-f]{64}-\w+\.entry")


class ReadCache:
    """Holds no descriptor, so it can be pickled and forked.

    Args:
        folder: Where to keep it. It takes a subfolder of its own.
        size: The most bytes that its entries take, as a number or as text such as "200GB".
    """

    def __init__(self, folder: str | os.PathLike[str], size: int | str) -> None:
        try:
            self.limit = int(TypeAdapter(ByteSize).validate_python(size))
        except ValidationError:
            self.limit = 0
        if self.limit < SMALLEST_SIZE:
            raise ReleaseError(f"the cache's size must be at least 100kB, written like 200GB, not {size!r}")
        self.root = local_path(os.fspath(folder)) / "episode-factory-cache"
        try:
            with self._locked_ledger():
                pass
        except OSError as error:
            raise ReleaseError(f"cannot keep a cache in {folder}: {error.strerror}") from error

    def get(self, digest: str, part: int | str) -> bytes | None:
        """A part of the file with this SHA-256, which the caller must check."""
        path = self._path(digest, part)
        with contextlib.suppress(OSError):
            os.utime(path)  # marks it as recently used
            return path.read_bytes()
        return None

    def put(self, digest: str, part: int | str, data: bytes | memoryview) -> None:
        """Store an entry if there is room. A full disk is no reason to stop a training run."""
        path, size = self._path(digest, part), _on_disk(len(data))
        if size > self.limit:
            return
        with contextlib.suppress(OSError), self._locked_ledger() as ledger:
            recorded = os.pread(ledger, 20, 0)
            used = int(recorded) if recorded.isdigit() else self.limit
            if used + size > self.limit:
                used = self._trim(min(int(SHARE_KEPT * self.limit), self.limit - size))
            # Counted first: whatever fails next, the ledger is never too low, and the next trim corrects it.
            os.pwrite(ledger, b"%020d" % (used + size), 0)
            path.parent.mkdir(exist_ok=True)
            path.unlink(missing_ok=True)
            with path.open("xb") as file:
                file.write(data)

    def _path(self, digest: str, part: int | str) -> Path:
        return self.root / digest[:2] / f"{digest}-{part}.entry"

    def _trim(self, target: int) -> int:
        """Delete the entries that were used longest ago, and return the bytes of those left."""
        entries = sorted((status.st_mtime_ns, _on_disk(status.st_size), path) for path, status in self._entries())
        used = sum(size for _, size, _ in entries)
        for _, size, path in entries:
            if used <= target:
                break
            Path(path).unlink(missing_ok=True)
            used -= size
        return used

    def _entries(self) -> Iterator[tuple[str, os.stat_result]]:
        for folder in [entry for entry in os.scandir(self.root) if entry.is_dir(follow_symlinks=False)]:
            for file in list(os.scandir(folder)):
                written_by_cache = _ENTRY_NAME.fullmatch(file.name) and file.name[:2] == folder.name
                if written_by_cache and file.is_file(follow_symlinks=False):
                    yield file.path, file.stat()

    @contextlib.contextmanager
    def _locked_ledger(self) -> Iterator[int]:
        """The file that counts the entries' bytes. One thread of one process holds it at a time."""
        self.root.mkdir(parents=True, exist_ok=True)
        ledger = os.open(self.root / "bytes-used", os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o666)
        try:
            fcntl.flock(ledger, fcntl.LOCK_EX)
            yield ledger
        finally:
            fcntl.flock(ledger, fcntl.LOCK_UN)  # closing is not enough, if a child has been forked meanwhile
            os.close(ledger)


def open_cache(folder: str | os.PathLike[str] | None, size: int | str | None) -> ReadCache | None:
    """The cache that the arguments name, or else the one that the environment does, if any."""
    folder = folder or os.getenv("FACTORY_READ_CACHE")
    if size is not None and not folder:
        raise ReleaseError("cache_size needs cache, the folder to keep it in")
    if size is None:
        size = os.getenv("FACTORY_READ_CACHE_SIZE") or DEFAULT_SIZE
    return ReadCache(folder, size) if folder else None


def _on_disk(size: int) -> int:
    return -(-size // _DISK_BLOCK) * _DISK_BLOCK
