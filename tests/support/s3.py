"""An S3 server on loopback whose requests can be delayed, failed and counted. Import both fixtures into a conftest."""

import contextlib
import http.client
import json
import os
import subprocess
import sys
import uuid
from pathlib import Path
from unittest import mock
from urllib.parse import quote

import pytest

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


class S3:
    def __init__(self, port):
        self.port, self.endpoint = port, f"http://127.0.0.1:{port}"

    def new_uri(self):
        return f"s3://{BUCKET}/{uuid.uuid4().hex[:8]}"

    def inject(self, fault=None, *, match="", skip=0, every=1, times=None, latency=0.0, addressing=None):
        """Replace the faults, and clear the log.

        Of the requests whose "METHOD /bucket/key" fits the pattern `match`, and after the first `skip`, one in `every`
        gets `fault`, at most `times` times. A fault is a status (403, 500 or 503), "dropped" before the store sees the
        request, or "lost reply" after it has acted. The others wait `latency` seconds. With `addressing`, the store
        accepts only "path" or only "virtual" requests.
        """
        rules = {"fault": fault, "match": match, "skip": skip, "every": every, "times": times}
        self.request("GET", "/_control?" + quote(json.dumps(rules | {"latency": latency, "addressing": addressing})))

    def log(self):
        """One dict per request since `inject`: `request`, `bytes` of the reply, `fault`, `copy` and access `key`."""
        return json.loads(self.request("GET", "/_control"))

    def request(self, method, target):
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port)) as connection:
            connection.request(method, target)
            return connection.getresponse().read()


@contextlib.contextmanager
def _listening(*arguments):
    with subprocess.Popen([sys.executable, *arguments], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        try:
            yield int(process.stdout.readline())
        finally:
            process.kill()


@contextlib.contextmanager
def serve_s3(upstream_port=None):
    """Put the proxy before moto, or before another server on loopback, and point the environment at it."""
    with contextlib.ExitStack() as stack:
        upstream_port = upstream_port or stack.enter_context(_listening("-c", _MOTO))
        server = S3(
            stack.enter_context(_listening("-I", str(Path(__file__).with_name("proxy.py")), str(upstream_port)))
        )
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
