"""Starts servers on loopback, each behind a proxy whose requests can be delayed, failed and counted."""

import contextlib
import http.client
import json
import subprocess
import sys
from pathlib import Path
from urllib.parse import quote


class Proxied:
    def __init__(self, port):
        self.port, self.endpoint = port, f"http://127.0.0.1:{port}"

    def inject(self, fault=None, *, match="", skip=0, every=1, times=None, latency=0.0, addressing=None, header=""):
        """Replace the faults, and clear the log.

        Of the requests whose "METHOD /path" fits the pattern `match`, and after the first `skip`, one in `every` gets
        `fault`, at most `times` times. The others wait `latency` seconds. With `addressing`, an S3 store accepts only
        "path" or only "virtual" requests. A fault is one of these, or a list of them that take turns:

        - a status (301, 403, 429, 500 or 503), whose reply has `header` too
        - "dropped" before the server sees the request, or "lost reply" after it has acted
        - "cut short" in the reply's body
        - "no ranges", for which the server never sees the Range header
        """
        rules = {"fault": fault, "match": match, "skip": skip, "every": every, "times": times, "header": header}
        self.request("GET", "/_control?" + quote(json.dumps(rules | {"latency": latency, "addressing": addressing})))

    def log(self):
        """One dict per request since `inject`: `request`, `headers`, `time`, `fault` and the `bytes` of the reply."""
        return json.loads(self.request("GET", "/_control"))

    def request(self, method, target):
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port)) as connection:
            connection.request(method, target)
            return connection.getresponse().read()


@contextlib.contextmanager
def listening(*arguments):
    """The port that a Python program prints."""
    command = [sys.executable, *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        try:
            yield int(process.stdout.readline())
        finally:
            process.kill()


def proxy_before(port):
    return listening("-I", Path(__file__).with_name("proxy.py"), port)
