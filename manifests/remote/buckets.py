"""S3, Google Cloud Storage and Azure. Each client finds its own credentials, so no URI or manifest holds them."""

import contextlib
import importlib
import io
import os
import re
from functools import partial
from mmap import ACCESS_READ, mmap
from typing import Any, BinaryIO, ClassVar
from urllib.parse import parse_qsl, urlencode, urlsplit

from fsspec import AbstractFileSystem

from manifests.errors import ReleaseError
from manifests.remote.file import ReadRange
from manifests.remote.retry import diagnose
from manifests.remote.storage import UNCACHED, RemoteStorage
from manifests.remote.web import WebStorage

_CONNECTIONS = 128  # botocore's default of 10 would hold back the loader's reads
_LINK_SECONDS = 900


class BucketStorage(RemoteStorage):
    allowed_options: ClassVar[tuple[str, ...]] = ("anonymous",)
    bucket_pattern: ClassVar[str] = "(?P<bucket>[^:@]*)"

    def __init__(self, scheme: str, rest: str) -> None:
        root, _, query = rest.partition("?")
        bucket, slash, prefix = root.rstrip("/").partition("/")
        options, found = dict(parse_qsl(query)), re.fullmatch(self.bucket_pattern, bucket)
        # Neither of these messages repeats the URI, which may hold a secret.
        if not found or "@" in options.get("endpoint_override", ""):
            raise ReleaseError(f"keep credentials out of the {scheme}:// URI: set them in the environment")
        if not options.keys() <= set(self.allowed_options):
            raise ReleaseError(f"{scheme}:// takes only these options: {', '.join(self.allowed_options)}")
        if {"", ".", ".."} & set(root.rstrip("/").split("/")):
            raise ReleaseError(f"{scheme}://{root} is not of the form {scheme}://BUCKET/PREFIX")
        self.uri, self.root = f"{scheme}://{root.rstrip('/')}", found["bucket"] + slash + prefix
        self.query = "?" + urlencode(options, safe=":/") if options else ""
        self.settings = bucket, self.query
        self._host, self._options, self._anonymous = found.groupdict(), options, options.get("anonymous") == "true"


class S3Storage(BucketStorage):
    allowed_options = ("endpoint_override", "scheme", "region", "anonymous", "force_virtual_addressing")

    def __init__(self, scheme: str, rest: str) -> None:
        super().__init__(scheme, rest)
        protocol = self._options.get("scheme", "https")
        if protocol not in ("http", "https"):
            raise ReleaseError("the scheme of an s3:// URI must be http or https")
        # Resolved here, so that workers on other nodes reach the same store. None is AWS itself.
        endpoint = self._options.get("endpoint_override") or self.retry("find", "", _configured_endpoint)
        if "@" in (endpoint or ""):
            raise ReleaseError("keep credentials out of the S3 endpoint: set them in the environment")
        self._endpoint = f"{protocol}://{endpoint}" if endpoint and "://" not in endpoint else endpoint
        self.settings = self.settings, self._endpoint

    def connect(self) -> AbstractFileSystem:
        if self._options.get("force_virtual_addressing") == "true":
            return self._filesystem("virtual")
        host = urlsplit(self._endpoint or "").hostname
        if host and not re.fullmatch(r"[0-9.]+|.*:.*", host):  # some stores find a bucket only at BUCKET.HOST
            for addressing in (None, "virtual"):
                try:
                    (filesystem := self._filesystem(addressing)).call_s3("head_bucket", Bucket=self._host["bucket"])
                    return filesystem
                except Exception as error:
                    if not addressing and diagnose(error).may_pass:
                        raise
        return self._filesystem(None)

    def upload(self, address: str, source: BinaryIO) -> None:
        """In one request, which the store takes whole or not at all. s3fs would send parts, which a kill leaves."""
        bucket, _, key = address.partition("/")
        self.call("call_s3", "put_object", Bucket=bucket, Key=key, Body=source)

    def shortcut(self, address: str, info: dict[str, Any]) -> ReadRange:
        """A link that is signed once. Building and signing each request in botocore takes half of a read's CPU time."""
        link = self.call("url", address, expires=_LINK_SECONDS)
        scheme, _, rest = link.partition("://")
        return partial(WebStorage(scheme, rest).read_range, link)

    def _filesystem(self, addressing: str | None) -> AbstractFileSystem:
        from s3fs import S3FileSystem

        filesystem = S3FileSystem(
            anon=self._anonymous,
            endpoint_url=self._endpoint,
            use_ssl=self._options.get("scheme") != "http",
            client_kwargs={"region_name": self._options.get("region") or os.getenv("AWS_REGION")},
            config_kwargs={
                "s3": {"addressing_style": addressing} if addressing else None,
                # Links would get version 2, which newer buckets refuse. A directory bucket has a scheme of its own.
                "signature_version": None if self._host["bucket"].endswith("--x-s3") else "s3v4",
                "retries": {"total_max_attempts": 1},
                "read_timeout": 60,
                "max_pool_connections": _CONNECTIONS,
                "ignore_configured_endpoint_urls": True,
                # Many stores refuse AWS's trailing checksums. The signature covers the body's SHA-256 instead.
                "request_checksum_calculation": "when_required",
                "response_checksum_validation": "when_required",
            },
            **UNCACHED,
        )
        filesystem.retries = 1
        return filesystem


class GoogleStorage(BucketStorage):
    def connect(self) -> AbstractFileSystem:
        token = "anon" if self._anonymous or os.getenv("STORAGE_EMULATOR_HOST") else None
        # The class that `gcsfs` itself exports adds experimental calls over gRPC.
        return _import_extra("gcsfs.core", "gcs").GCSFileSystem(token=token, **UNCACHED)

    def upload(self, address: str, source: BinaryIO) -> None:
        in_memory = isinstance(source, io.BytesIO)
        self.call("pipe_file", address, source.read() if in_memory else mmap(source.fileno(), 0, access=ACCESS_READ))


class AzureStorage(BucketStorage):
    bucket_pattern = r"(?P<bucket>[^:@]*)(@(?P<account>\w+)\.(dfs|blob)\.core\.windows\.net)?"

    def connect(self) -> AbstractFileSystem:
        adlfs = _import_extra("adlfs", "azure")
        return adlfs.AzureBlobFileSystem(self._host["account"], anon=self._anonymous, max_concurrency=4, **UNCACHED)

    def upload(self, address: str, source: BinaryIO) -> None:
        self.call("pipe_file", address, source)


def _configured_endpoint() -> str | None:
    from botocore.configprovider import ConfiguredEndpointProvider
    from botocore.session import Session

    session = Session()
    if session.get_config_variable("ignore_configured_endpoint_urls"):
        return None
    return ConfiguredEndpointProvider(session.full_config, session.get_scoped_config(), "s3").provide()


def _import_extra(module: str, extra: str) -> Any:
    with contextlib.suppress(ModuleNotFoundError):
        return importlib.import_module(module)
    raise ReleaseError(f"this needs {module}: run pip install 'episode-factory[{extra}]'")
