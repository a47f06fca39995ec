"""Web servers, and the Hugging Face Hub as one of them. They can be read, but neither written nor listed."""

import base64
import os
import re
from functools import partial
from pathlib import Path
from typing import Any, NoReturn
from urllib.parse import quote, unquote
from urllib.request import getproxies

import aiohttp
from fsspec.implementations.http import HTTPFileSystem

from manifests.errors import ReleaseError
from manifests.remote.file import ReadRange
from manifests.remote.storage import UNCACHED, RemoteStorage

_URL = re.compile(
    r"(?P<scheme>https?://)((?P<user>[^/?#]*)@)?(?P<host>([^/?#:@\[]+|\[[^]]+\])(:\d+)?)"
    r"(?P<path>/[^?#]*)?(?P<query>\?[^#]*)?(#.*)?"
)
_HUB_URI = re.compile(
    r"datasets/(?P<repository>[\w.-]+/[\w.-]+)(@(?P<revision>refs/(pr|convert)/[^/?]+|[^/?]+))?(?P<folder>/[^?]*)?"
)


class WebStorage(RemoteStorage):
    """The URL's user info and query are secrets. They are sent to its own host, and shown nowhere."""

    can_list = False

    def __init__(self, scheme: str, rest: str) -> None:
        if not (url := _URL.fullmatch(f"{scheme}://{rest}")):
            raise ReleaseError(
                "a URL has the form https://HOST/FOLDER, with any / ? or # in a password percent-encoded"
            )
        self._origin = url["scheme"] + url["host"]
        self.uri = self._origin + (url["path"] or "").rstrip("/")
        self.root = self._origin + quote(self.uri.removeprefix(self._origin), safe="/%:@!$&'()*+,;=")
        self._user, self._signed_query = url["user"], url["query"] or ""
        self.hides_credentials = bool(self._user or self._signed_query)

    def connect(self) -> HTTPFileSystem:
        timeout = aiohttp.ClientTimeout(sock_connect=10, sock_read=30)
        session = {
            "timeout": timeout,
            "raise_for_status": True,
            "trust_env": bool(getproxies()),  # it costs two calls on another thread per request
            "requote_redirect_url": False,  # a signature holds for the exact text of its URL
        }
        return HTTPFileSystem(encoded=True, client_kwargs=session, **UNCACHED)

    def address(self, path: str) -> str:
        return f"{self.root}/{quote(path)}{self._signed_query}"

    def shortcut(self, address: str, info: dict[str, Any]) -> ReadRange | None:
        """Going straight to the end of a redirect saves a request per read, and the Hub rations those."""
        target = info.get("url", address)
        return partial(self.read_range, target) if target != address else None

    def call(self, method: str, address: str, *arguments: Any, **keywords: Any) -> Any:
        headers = {"Accept-Encoding": "identity"}  # a range of a compressed reply would be other bytes
        # aiohttp itself drops the header when a redirect leaves the origin.
        if address.startswith(self._origin + "/") and (authorization := self._authorization()):
            headers["Authorization"] = authorization
        return super().call(method, address, *arguments, **keywords, headers=headers)

    def _authorization(self) -> str | None:
        name, _, password = (self._user or "").partition(":")
        return self._user and "Basic " + base64.b64encode(unquote(f"{name}:{password}").encode()).decode()

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise ReleaseError(f"{self.uri} can only be read: build into a folder or a bucket, and upload that")

    upload = delete = names = sizes = _refuse


class HubStorage(WebStorage):
    def __init__(self, scheme: str, rest: str) -> None:
        if not (found := _HUB_URI.fullmatch(rest)):
            raise ReleaseError("an hf:// URI has the form hf://datasets/OWNER/NAME[@REVISION][/FOLDER]")
        endpoint = (os.getenv("HF_ENDPOINT") or "https://huggingface.co").rstrip("/")
        revision, folder = quote(unquote(found["revision"] or "main"), safe=""), quote(found["folder"] or "")
        url = f"{endpoint}/datasets/{found['repository']}/resolve/{revision}{folder}"
        super().__init__(*url.partition("://")[::2])
        self.uri = f"hf://{rest.rstrip('/')}"

    def _authorization(self) -> str | None:
        """Looked up for each request, so a pickled storage holds no token."""
        home = os.getenv("HF_HOME") or Path(os.getenv("XDG_CACHE_HOME") or "~/.cache", "huggingface")
        saved = Path(os.getenv("HF_TOKEN_PATH") or Path(home, "token")).expanduser()
        token = (os.getenv("HF_TOKEN") or (saved.read_text() if saved.is_file() else "")).strip()
        return f"Bearer {token}" if token else super()._authorization()
