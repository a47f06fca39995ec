"""Chooses the storage for a path or a URI."""

import os
from urllib.parse import unquote

from manifests.errors import ReleaseError
from manifests.storage import LocalStorage, Storage, local_path


def open_storage(location: str | os.PathLike[str]) -> Storage:
    location = os.fspath(location)
    scheme, is_uri, rest = location.partition("://")
    if not is_uri or scheme == "file":
        return LocalStorage(local_path(unquote(rest) if is_uri else location))
    if scheme != "s3":
        raise ReleaseError(f"{scheme}:// is not supported: give a folder or an s3:// URI")
    from manifests.s3 import S3Storage  # local readers skip pyarrow's import

    return S3Storage(location)
