"""Releases on an S3 server on loopback."""

import contextlib
import json
import os
import pickle
import re
import socket
import subprocess
import sys
import threading
import traceback
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from factory.build import build_release
from manifests import ReleaseError, open_release
from manifests.locations import open_storage
from manifests.remote import retry
from manifests.remote import storage as remote_storage
from manifests.schema import sha256
from tests.release.helpers import FORMATS, TINY, N, factory, refusal, started, tiny_recipe
from tests.support import assert_same_episode, write_release
from tests.support.damage import DAMAGES, damage_shard
from tests.support.s3 import ACCESS_KEY, BUCKET, SECRET_KEY


@pytest.mark.parametrize("format", FORMATS)
def test_build_verify_and_read_through_503s(s3, reference, format):
    uri = s3.new_uri()
    s3.inject(503, every=5)
    with started("build", *TINY, "--n", N, "--out", uri, "--format", format, "--workers", 1) as process:
        output = "".join(process.communicate(timeout=120))  # it exits although its S3 client is alive
    assert process.returncode == 0, output
    writes = [entry for entry in s3.log() if entry["request"].startswith("PUT")]
    assert writes[-1]["request"].endswith("/manifest.json")
    assert not any("x-amz-copy-source" in entry["headers"].lower() for entry in writes)
    assert any(entry["fault"] for entry in writes)

    assert factory("verify", uri).exit_code == 0
    release = open_release(uri)
    for remote, local in zip(release, open_release(reference), strict=True):
        assert_same_episode(remote, local)
    stored = release.storage.read("manifest.json") + release.storage.read("README.md")
    assert not re.search(f"{ACCESS_KEY}|{SECRET_KEY}", output + stored.decode())


def test_a_failed_upload_is_never_seen_and_a_rerun_replaces_it(s3):
    uri = s3.new_uri()
    s3.inject(403, match="PUT .*/manifests/")
    assert re.search(f"cannot write {uri}/manifests/.*AccessDenied", refusal("build", *TINY, "--n", 8, "--out", uri))
    s3.inject()
    storage = open_storage(uri)
    [orphan] = storage.names("data/000")
    storage.write(f"data/000/{orphan}", b"PAR1 cut short")
    with pytest.raises(ReleaseError, match="unfinished"):
        open_release(uri)
    assert build_release(tiny_recipe(), 8, uri).generated == 8
    assert len(list(open_release(uri))) == 8


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("kind", DAMAGES)
def test_remote_damage_is_caught_by_name(s3, format, kind):
    uri = write_release(s3.new_uri(), 32, format=format)
    path = damage_shard(uri, kind)
    with pytest.raises(ReleaseError, match=f"{uri}/{path}"):
        open_release(uri).read(16, 32)


@pytest.mark.parametrize("format", FORMATS)
def test_a_run_of_groups_costs_one_request_a_file(s3, format):
    release = open_release(write_release(s3.new_uri(), 64, format=format, shard_size=64))
    release.read(0, 8)
    s3.inject()
    assert [episode.index for episode in release.read(25, 50)] == list(range(25, 50))
    assert len(s3.log()) == {"parquet": 1, "zarr": 4}[format]


@pytest.mark.parametrize("fault", [301, 403, "dropped"])
def test_a_store_that_refuses_signed_links_is_read_without_them(s3, fault):
    release = open_release(write_release(s3.new_uri(), 16))
    s3.inject(fault, match="X-Amz-Signature")
    assert [release[index].index for index in range(16)] == list(range(16))
    assert 1 <= sum(bool(entry["fault"]) for entry in s3.log()) <= 4  # the shard's head and tail, each perhaps twice


def test_a_signed_link_is_renewed_and_never_shown(s3, monkeypatch, caplog):
    caplog.set_level("DEBUG")
    monkeypatch.setattr(retry, "RETRY_SECONDS", 0)
    release = open_release(write_release(s3.new_uri(), 16))
    release[0]
    s3.inject(403, times=1)
    assert (release[4].index, release[8].index) == (4, 8)
    assert "X-Amz-Signature" in s3.log()[-1]["request"]
    for fault in (503, "dropped", "cut short"):
        s3.inject(fault)
        with pytest.raises(ReleaseError, match=r"cannot read s3://") as caught:
            release[12]
        assert "X-Amz" not in "".join(traceback.format_exception(caught.value.with_traceback(None))) + caplog.text


def test_a_brief_denial_passes_and_a_lasting_one_names_the_path(s3):
    uri = write_release(s3.new_uri(), 8)
    s3.inject(403, times=2)
    release = open_release(uri)
    s3.inject(403)
    with pytest.raises(ReleaseError, match=f"cannot read {uri}/data/.*HTTP 403 Forbidden"):
        release[0]
    assert sum("/data/" in entry["request"] for entry in s3.log()) < 10


def test_an_outage_is_not_mistaken_for_damage(s3, monkeypatch):
    uri = write_release(s3.new_uri(), 8)
    s3.inject(403, match="/data/")
    assert "cannot read" in refusal("verify", uri)
    monkeypatch.setattr(retry, "RETRY_SECONDS", 0.2)
    s3.inject(503)
    with pytest.raises(ReleaseError, match=f"cannot read {uri}/manifest.json"):
        open_release(uri)


def test_the_endpoint_can_be_given_in_the_uri(s3, monkeypatch):
    uri = write_release(s3.new_uri(), 8)
    monkeypatch.delenv("AWS_ENDPOINT_URL")
    release = open_release(f"{uri}/manifest.json?endpoint_override=127.0.0.1:{s3.port}&scheme=http")
    assert open_release(release.uri)[7].index == 7


@pytest.mark.parametrize(
    "uri",
    [
        "s3://key:hush@releases/x",
        "s3://key:hush/more@releases/x",
        "s3://releases/x?secret_key=hush",
        "s3://releases/x?endpoint_override=http://key:hush@127.0.0.1",
    ],
)
def test_credentials_in_a_uri_are_refused_without_being_repeated(s3, uri):
    assert "hush" not in refusal("build", "--out", uri) + refusal("inspect", uri)
    assert not s3.log()


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("AWS_SESSION_TOKEN", "hush\r", "line break"),  # as a .env file from Windows leaves it
        ("AWS_ACCESS_KEY_ID", "hush\r", "line break"),
        ("AWS_ENDPOINT_URL", "http://key:hush@127.0.0.1:{port}", "keep credentials out"),
    ],
)
def test_a_failed_write_repeats_no_credential_from_the_environment(s3, monkeypatch, name, value, cause):
    monkeypatch.setattr(remote_storage, "_filesystems", {})
    monkeypatch.setattr(retry, "RETRY_SECONDS", 0)
    monkeypatch.setenv(name, value.format(port=s3.port))
    with pytest.raises(ReleaseError, match=cause) as caught:
        open_storage(s3.new_uri()).write("a", b"a")
    assert "hush" not in "".join(traceback.format_exception(caught.value.with_traceback(None)))


def test_a_missing_bucket_and_a_foreign_prefix_are_refused(s3):
    assert "s3://absent/x" in refusal("build", "--n", 8, "--out", "s3://absent/x")
    open_storage(uri := s3.new_uri()).write("notes/a.txt", b"mine")
    assert "holds something else" in refusal("build", "--n", 8, "--out", uri)


@pytest.mark.parametrize("size", [10, 11 << 20], ids=["small", "large"])
@pytest.mark.parametrize("fault", [403, 503, "dropped", "lost reply"])
def test_a_write_that_fails_at_any_request_leaves_a_whole_object_and_no_parts(s3, monkeypatch, size, fault):
    monkeypatch.setattr(retry, "RETRY_SECONDS", 0)
    monkeypatch.setattr(retry, "RETRY_SECONDS_IF_DENIED", 0)
    storage, old, new = open_storage(s3.new_uri()), b"good", bytes(size)
    storage.write("file", new)
    for request in range(len(s3.log())):
        for times in (1, None):  # that request alone, and every one from it on
            s3.inject()
            storage.write("file", old)
            s3.inject(fault, skip=request, times=times)
            try:
                storage.write("file", new)
                expected = new
                assert times == 1 and fault in ("dropped", "lost reply")  # aiohttp itself tries those once more
            except ReleaseError as error:
                expected = new if fault == "lost reply" else old
                assert "cannot write" in str(error)
            s3.inject()
            assert sha256(storage.read("file")) == sha256(expected)
            assert b"<Upload>" not in s3.request("GET", f"/{BUCKET}?uploads")


@pytest.mark.parametrize("fault", [503, "dropped", "lost reply"])
def test_a_retried_write_and_delete_succeed_and_leave_nothing(s3, fault):
    storage = open_storage(s3.new_uri())
    s3.inject(fault, match="PUT", times=1)
    storage.write("specs/file", b"whole")
    assert storage.read("specs/file") == b"whole"
    s3.inject(fault, match="DELETE", times=1)
    storage.delete("specs/file")
    assert [entry["fault"] for entry in s3.log()] == [fault, None]
    storage.delete("specs/file")
    assert storage.names() == []


@pytest.mark.parametrize(
    ("addressing", "query"), [("path", ""), ("virtual", ""), ("virtual", "?force_virtual_addressing=true")]
)
def test_a_store_that_accepts_one_kind_of_addressing(s3, monkeypatch, addressing, query):
    # Every name under localhost is loopback, but Python would ask a name server.
    resolve = socket.getaddrinfo
    monkeypatch.setattr(socket, "getaddrinfo", lambda _, *rest, **named: resolve("127.0.0.1", *rest, **named))
    monkeypatch.setattr(remote_storage, "_filesystems", {})
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://localhost:{s3.port}")
    s3.inject(addressing=addressing)
    release = open_release(write_release(s3.new_uri() + query, 8))
    assert [episode.index for episode in release] == list(range(8))
    assert sum(bool(entry["fault"]) for entry in s3.log()) == (addressing == "virtual" and not query)


@contextlib.contextmanager
def role_server():
    """What a container's runtime serves to the tasks that have a role."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            role = {"AccessKeyId": "role", "SecretAccessKey": "s", "Token": "t", "Expiration": "2100-01-01T00:00:00Z"}
            self.wfile.write(json.dumps(role).encode())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/role"
        finally:
            server.shutdown()


@pytest.mark.parametrize("key", ["profile", "role"])
def test_reads_and_writes_find_the_same_credentials(s3, monkeypatch, tmp_path, key):
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.delenv(name)
    script = f"from manifests.locations import *; s = open_storage({s3.new_uri()!r}); s.write('a', b'a'); s.read('a')"
    with role_server() as address:
        settings = {"AWS_CONTAINER_CREDENTIALS_FULL_URI": address}
        if key == "profile":
            (tmp_path / "keys").write_text("[ours]\naws_access_key_id = profile\naws_secret_access_key = s\n")
            settings = {"AWS_SHARED_CREDENTIALS_FILE": str(tmp_path / "keys"), "AWS_PROFILE": "ours"}
        subprocess.run([sys.executable, "-c", script], env=os.environ | settings, check=True)
    assert [entry["request"].split()[0] for entry in s3.log()] == ["PUT", "GET"]
    assert all(f"Credential={key}/" in entry["headers"] for entry in s3.log())


@pytest.mark.parametrize(("query", "region"), [("", "eu-west-1"), ("?region=eu-north-1", "eu-north-1")])
def test_the_region_comes_from_the_uri_or_the_environment(s3, monkeypatch, query, region):
    monkeypatch.setattr(remote_storage, "_filesystems", {})
    monkeypatch.setenv("AWS_REGION", "eu-west-1")
    open_storage(s3.new_uri() + query).write("a", b"a")
    assert f"/{region}/s3/" in s3.log()[0]["headers"]


def test_a_bucket_in_another_region_is_followed_there(s3, monkeypatch):
    monkeypatch.setattr(remote_storage, "_filesystems", {})
    s3.inject(301, times=1, header="x-amz-bucket-region: eu-west-2")
    write_release(s3.new_uri(), 8)
    assert all("/eu-west-2/s3/" in entry["headers"] for entry in s3.log()[1:])


def test_a_pickled_storage_keeps_its_endpoint(s3, monkeypatch):
    pickled = pickle.dumps(open_storage(s3.new_uri()))
    monkeypatch.setattr(remote_storage, "_filesystems", {})
    monkeypatch.setenv("AWS_ENDPOINT_URL", s3.endpoint + "/elsewhere")
    pickle.loads(pickled).write("a", b"a")
    assert s3.log()[0]["request"].startswith(f"PUT /{BUCKET}/")


@pytest.mark.parametrize("section", ["", "services = ours\n[services ours]\ns3 =\n  "], ids=["profile", "services"])
def test_the_endpoint_can_be_given_in_a_profile(s3, monkeypatch, tmp_path, section):
    (tmp_path / "config").write_text(f"[default]\n{section}endpoint_url = {s3.endpoint}\n")
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
    monkeypatch.delenv("AWS_ENDPOINT_URL")
    assert open_storage(uri := s3.new_uri())._endpoint == s3.endpoint  # or the next line would ask AWS
    assert open_release(write_release(uri, 8))[7].index == 7


def test_a_missing_credentials_file_is_not_a_missing_release(s3, monkeypatch, tmp_path):
    monkeypatch.setattr(remote_storage, "_filesystems", {})
    monkeypatch.setattr(retry, "RETRY_SECONDS_IF_DENIED", 0)
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_ROLE_ARN", "arn:aws:iam::123456789012:role/ours")
    monkeypatch.setenv("AWS_WEB_IDENTITY_TOKEN_FILE", str(tmp_path / "token"))
    assert re.search(f"cannot read .* No such file .*{tmp_path}/token", refusal("inspect", s3.new_uri()))


def test_a_write_without_credentials_says_so_at_once(s3, monkeypatch):
    monkeypatch.setattr(remote_storage, "_filesystems", {})
    monkeypatch.setattr(retry, "RETRY_SECONDS", 1000)
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.delenv(name)
    with pytest.raises(ReleaseError, match=r"cannot write .*: Unable to locate credentials"):
        open_storage(s3.new_uri()).write("a", b"a")
    open_storage(s3.new_uri() + "?anonymous=true").write("a", b"a")
    assert ["Authorization" in entry["headers"] for entry in s3.log()] == [False]
