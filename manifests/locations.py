"""Chooses the storage for a path or a URI."""

import os
import pkgutil
from urllib.parse import unquote

from manifests.errors import ReleaseError
from manifests.storage import LocalStorage, Storage, local_path

# Named, not imported: a local release needs no network library.
_REMOTE_STORAGES = {
    "https": "web:WebStorage",
    "http": "web:WebStorage",
    "hf": "web:HubStorage",
    "s3": "buckets:S3Storage",
    "gs": "buckets:GoogleStorage",
    "az": "buckets:AzureStorage",
    "abfs": "buckets:AzureStorage",
    "abfss": "buckets:AzureStorage",
}


def open_storage(location: str | os.PathLike[str]) -> Storage:
    location = os.fspath(location)
    scheme, is_uri, rest = location.partition("://")
    scheme = scheme.lower()
    if not is_uri or scheme == "file":
        return LocalStorage(local_path(unquote(rest) if is_uri else location))
    if scheme not in _REMOTE_STORAGES:
        raise ReleaseError(
            f"{scheme}:// is not supported: give a folder, or one of {'://, '.join(_REMOTE_STORAGES)}://"
        )
    return pkgutil.resolve_name(f"manifests.remote.{_REMOTE_STORAGES[scheme]}")(scheme, rest)
