"""A file of a shard while it is being encoded."""

import io
import os
import tempfile
from typing import BinaryIO

from manifests.errors import ReleaseError
from manifests.storage import Storage

MEMORY_BYTES = 64 << 20


class Spool:
    """Written from start to end, and then read. Past MEMORY_BYTES it moves to a temporary file.

    That file has no name, so a worker that is killed leaves nothing behind.
    """

    closed = False  # Arrow asks

    def __init__(self, data: bytes | memoryview = b"") -> None:
        self._file: BinaryIO = io.BytesIO()
        self.size = 0
        self.write(data)

    def write(self, data: bytes | memoryview) -> None:
        try:
            if isinstance(self._file, io.BytesIO) and self.size + len(data) > MEMORY_BYTES:
                held, self._file = self._file, tempfile.TemporaryFile()  # noqa: SIM115 (`store` closes it)
                self._file.write(held.getbuffer())
            self.size += self._file.write(data)
            self._file.flush()
        except OSError as error:
            raise ReleaseError(
                f"cannot hold a shard in {tempfile.gettempdir()}: {error.strerror}; set TMPDIR to a folder with room"
            ) from error

    def close(self) -> None:
        """Arrow calls this when it has written all. The file stays open for reading."""

    def read(self, start: int, stop: int) -> bytes | memoryview:
        if isinstance(self._file, io.BytesIO):
            return self._file.getbuffer()[start:stop]
        return os.pread(self._file.fileno(), stop - start, start)

    def store(self, storage: Storage, path: str) -> None:
        if isinstance(self._file, io.BytesIO):
            storage.write(path, self._file.getbuffer())
        else:
            with self._file:
                storage.write_large(path, self._file)
