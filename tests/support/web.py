"""A web server, a mock of the Hub and a mock of Google Cloud Storage. Import both fixtures into a conftest."""

import contextlib
import os
import shutil
import uuid
from pathlib import Path
from unittest import mock

import pytest

from tests.support.servers import Proxied, listening, proxy_before

TOKEN, SIGNATURE = "hf_hush", "sig=hush%2F%3D"


class Web(Proxied):
    """Serves `root`. The Hub redirects to `cdn`, which is another origin."""

    def __init__(self, port, cdn_port, root):
        super().__init__(port)
        self.cdn, self.root = Proxied(cdn_port), root
        (root / "cdn").write_text(self.cdn.endpoint)

    def publish(self, release, name=None, revision="main", folder=""):
        """Copy a release to the server, and return its folder there and its URI by each route."""
        repository = f"{uuid.uuid4().hex[:8]}/{name or 'episodes'}"
        path = f"{repository}/{revision}/{folder}".rstrip("/")
        return shutil.copytree(release, self.root / path), {
            "http": f"{self.endpoint}/files/{path}",
            "signed": f"{self.endpoint}/signed/{path}?{SIGNATURE}",
            "password": f"http://me:hush%2F1@127.0.0.1:{self.port}/private/{path}",
            "hf": f"hf://datasets/{repository}{'' if revision == 'main' else '@' + revision}/{folder}",
        }


@contextlib.contextmanager
def serve_web(root):
    """Serve a folder, and point the environment's Hub and Google Cloud Storage at it."""
    with (
        listening("-I", Path(__file__).with_name("origin.py"), root) as origin,
        proxy_before(origin) as port,
        proxy_before(origin) as cdn_port,
    ):
        server = Web(port, cdn_port, root)
        with mock.patch.dict(os.environ, HF_ENDPOINT=server.endpoint, STORAGE_EMULATOR_HOST=server.endpoint):
            yield server


@pytest.fixture(scope="module")
def web_server(tmp_path_factory):
    with serve_web(tmp_path_factory.mktemp("web")) as server:
        yield server


@pytest.fixture
def web(web_server):
    """The module's server, with no faults and an empty log."""
    web_server.inject()
    web_server.cdn.inject()
    return web_server
