"""Releases on S3 and on the stores that speak its protocol."""

import os
import random
import re
import time
from collections.abc import Callable
from typing import Any, TypeVar
from urllib.parse import parse_qsl, urlencode

from pyarrow import fs

from manifests.errors import MissingFileError, ReleaseError
from manifests.storage import File, Storage

T = TypeVar("T")

OPTIONS = ("endpoint_override", "scheme", "region", "anonymous")
PATIENCE = 20.0  # seconds spent retrying a passing error
PATIENCE_IF_DENIED = 1.0  # throttling is sometimes reported as a denial
_DENIED = re.compile(
    r"ACCESS_DENIED|INVALID_ACCESS_KEY|SIGNATURE_DOES_NOT_MATCH|NO_SUCH_BUCKET|Bucket .* not found|status (301|40[0-7])"
)

# Keyed by process: a forked child must neither use nor close its parent's connections.
_clients: dict[tuple[int, str], fs.S3FileSystem] = {}
_jitter = random.SystemRandom()


class S3Storage(Storage):
    remote = True

    def __init__(self, uri: str) -> None:
        root, _, query = uri.removeprefix("s3://").partition("?")
        options = dict(parse_qsl(query))
        endpoint = os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL")
        # None of these messages repeats the URI, which may hold a secret.
        if ":" in root.partition("/")[0] or "@" in root.partition("/")[0] + options.get("endpoint_override", ""):
            raise ReleaseError("keep credentials out of the s3:// URI: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")
        if not options.keys() <= set(OPTIONS):
            raise ReleaseError(f"an s3:// URI takes only these options: {', '.join(OPTIONS)}")
        self._root = root.rstrip("/")
        if {"", ".", ".."} & set(self._root.split("/")):
            raise ReleaseError(f"s3://{root} is not of the form s3://BUCKET/PREFIX")
        self._query = "?" + urlencode(options, safe=":/") if options else ""
        # Resolved here, so that a worker on another node reaches the same store.
        self._options = {"endpoint_override": endpoint, **options}

    def locate(self, path: str = "") -> str:
        return f"s3://{self._key(path)}{self._query}"

    def open(self, path: str) -> File:
        return _S3File(self, path)

    def write(self, path: str, data: bytes | memoryview, durable: bool = False) -> None:
        def upload(client: fs.S3FileSystem) -> None:
            with client.open_output_stream(self._key(path), compression=None) as stream:
                stream.write(data)

        self.attempt("write", path, upload)

    def delete(self, path: str) -> None:
        self.attempt("delete", path, lambda client: client.delete_file(self._key(path)))

    def names(self, folder: str = "") -> list[str]:
        selector = fs.FileSelector(self._key(folder), allow_not_found=True)
        return sorted(
            info.base_name for info in self.attempt("list", folder, lambda client: client.get_file_info(selector))
        )

    def attempt(self, action: str, path: str, request: Callable[[fs.S3FileSystem], T]) -> T:
        """Make a request, and repeat it with growing pauses for as long as its failure may pass."""
        pause, first_failure = 0.05, None
        while True:
            try:
                return request(self._client())
            except FileNotFoundError as error:
                raise MissingFileError(self.locate(path)) from error
            except OSError as error:
                first_failure = first_failure or time.monotonic()
                if time.monotonic() - first_failure >= (PATIENCE_IF_DENIED if _DENIED.search(str(error)) else PATIENCE):
                    raise ReleaseError(f"cannot {action} {self.locate(path)}: {_cause(error)}") from None
            time.sleep(pause * _jitter.uniform(0.5, 1))
            pause = min(2 * pause, 2.0)

    def _key(self, path: str) -> str:
        return f"{self._root}/{path}" if path else self._root

    def _client(self) -> fs.S3FileSystem:
        bucket = self._root.partition("/")[0]
        key = os.getpid(), f"{bucket} {self._options}"
        if key not in _clients:
            options: dict[str, Any] = {**self._options, "anonymous": self._options.get("anonymous") == "true"}
            if not options["endpoint_override"]:
                options["region"] = options.get("region") or fs.resolve_s3_region(bucket)
            options.setdefault("region", os.getenv("AWS_REGION") or os.getenv("AWS_DEFAULT_REGION") or "us-east-1")
            _clients[key] = fs.S3FileSystem(
                **options,
                allow_delayed_open=True,  # a small file is then one request
                connect_timeout=5,
                retry_strategy=fs.AwsStandardS3RetryStrategy(max_attempts=1),
            )
        return _clients[key]


class _S3File:
    def __init__(self, storage: S3Storage, path: str) -> None:
        self._storage, self._path = storage, path
        self._file = storage.attempt("read", path, lambda client: client.open_input_file(storage._key(path)))
        self.size: int = self._file.size()

    def read(self, start: int, stop: int) -> bytes:
        return self._storage.attempt("read", self._path, lambda _: self._file.read_at(stop - start, start))


def _cause(error: OSError) -> str:
    """The store's error code, without the body of its reply, which can quote an access key."""
    found = re.search(r"AWS Error (.+?) during (\w+)", str(error))
    return f"{found[1]} during {found[2]}" if found else str(error).partition("\n")[0]
