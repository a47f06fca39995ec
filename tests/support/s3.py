"""An S3 server on loopback whose requests can be delayed, failed and counted. Import both fixtures into a conftest."""

import contextlib
import os
import uuid
from unittest import mock

import pytest

from tests.support.servers import Proxied, listening, proxy_before

ACCESS_KEY, SECRET_KEY = "test-access-key", "test-secret-key"
BUCKET = "releases"
_MOTO = """
import threading
from moto.server import ThreadedMotoServer
server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
server.start()
print(server.get_host_and_port()[1], flush=True)
threading.Event().wait()
"""


class S3(Proxied):
    def new_uri(self):
        return f"s3://{BUCKET}/{uuid.uuid4().hex[:8]}"


@contextlib.contextmanager
def serve_s3(upstream_port=None):
    """Put the proxy before moto, or before another server on loopback, and point the environment at it."""
    with contextlib.ExitStack() as stack:
        upstream_port = upstream_port or stack.enter_context(listening("-c", _MOTO))
        server = S3(stack.enter_context(proxy_before(upstream_port)))
        server.request("PUT", f"/{BUCKET}")
        settings = {
            "AWS_ENDPOINT_URL": server.endpoint,
            "AWS_ACCESS_KEY_ID": ACCESS_KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET_KEY,
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        with mock.patch.dict(os.environ, settings):
            yield server


@pytest.fixture(scope="module")
def s3_server():
    with serve_s3() as server:
        yield server


@pytest.fixture
def s3(s3_server):
    """The module's server, with no faults and an empty log."""
    s3_server.inject()
    return s3_server
