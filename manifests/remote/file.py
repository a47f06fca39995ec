"""One file on a server, read by ranges."""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

from manifests.errors import ReleaseError
from manifests.remote.retry import diagnose, with_retries
from manifests.storage import File

ReadRange: TypeAlias = Callable[[int, int], bytes]

WHOLE_FILE_BYTES = 1 << 30
_SHARDS_READ_AT_ONCE = 8  # by the loader's shuffle

_whole_files: dict[File, bytes] = {}  # the latest that came from a server which ignores ranges


class Found(NamedTuple):
    size: int
    shortcut: ReadRange | None  # a cheaper way to the same bytes, by a link that may expire or be refused


class RemoteFile:
    """Safe to share between threads.

    Args:
        location: Names the file in messages.
        find: Asks the server for the file.
        read_range: Reads it by its own address.
    """

    def __init__(self, location: str, find: Callable[[], Found], read_range: ReadRange) -> None:
        self._location, self._find, self._read_range = location, find, read_range
        self.size, self._shortcut = with_retries("read", location, find)
        self._last_shortcut_that_worked: ReadRange | None = None

    def read(self, start: int, stop: int) -> bytes | memoryview:
        if not (whole := _whole_files.get(self)):
            data = with_retries("read", self._location, lambda: self._fetch(start, stop))
            if len(data) <= stop - start:
                return data
            self._hold(whole := data)
        return memoryview(whole)[start:stop]

    def _fetch(self, start: int, stop: int) -> bytes:
        if shortcut := self._shortcut:
            try:
                data = self._complete_reply(shortcut, start, stop)
                self._last_shortcut_that_worked = shortcut
                return data
            except Exception as error:
                failure, has_worked = diagnose(error), shortcut is self._last_shortcut_that_worked
                if failure.may_pass and (has_worked or failure.status):
                    raise
            if self._shortcut is shortcut:  # or another thread has dealt with it
                self._shortcut = None
                if has_worked:  # so it has expired
                    self._shortcut = self._find().shortcut
        return self._complete_reply(self._read_range, start, stop)

    def _complete_reply(self, read_range: ReadRange, start: int, stop: int) -> bytes:
        data = read_range(start, stop)
        if len(data) not in (max(0, min(stop, self.size) - start), self.size):
            raise ConnectionError("the reply was cut short")
        return data

    def _hold(self, whole: bytes) -> None:
        if len(whole) > WHOLE_FILE_BYTES // _SHARDS_READ_AT_ONCE:
            raise ReleaseError(
                f"cannot read {self._location}: the server ignores range requests, and the file "
                "is too large to hold; download the release, or serve it with another server, such as nginx"
            )
        _whole_files[self] = whole
        while sum(map(len, (kept := _whole_files.copy()).values())) > WHOLE_FILE_BYTES:
            _whole_files.pop(next(iter(kept)), None)
