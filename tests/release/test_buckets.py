"""Google Cloud Storage, as a mock, and Azure, as Microsoft's emulator Azurite. `test_s3.py` has what only S3 needs."""

import base64
import os
import random
import re
import shutil
import subprocess
import sys
import uuid
from unittest import mock

import pytest

from factory.build import build_release
from manifests import ReleaseError, open_release, spool, verify
from manifests.errors import MissingFileError
from manifests.locations import open_storage
from manifests.remote import retry, storage
from manifests.schema import sha256
from tests.release.helpers import factory, refusal, snapshot, tiny_recipe
from tests.support import write_release
from tests.support.servers import Proxied, proxy_before

AZURE_KEY = base64.b64encode(b"hush" * 8).decode()


@pytest.fixture(scope="module")
def azurite():
    if not (program := shutil.which("azurite-blob")):
        pytest.skip("needs azurite-blob on PATH: npm install azurite")
    from azure.storage.blob import BlobServiceClient

    options = (
        "--blobHost 127.0.0.1 --blobPort 0 --inMemoryPersistence --disableTelemetry --skipApiVersionCheck --silent"
    )
    accounts = os.environ | {"AZURITE_ACCOUNTS": f"ours:{AZURE_KEY}"}
    with subprocess.Popen([program, *options.split()], stdout=subprocess.PIPE, text=True, env=accounts) as process:
        try:
            port = next(found[1] for line in process.stdout if (found := re.search(r"listens on .*:(\d+)", line)))
            with proxy_before(port) as proxy:
                connection = f"AccountName=ours;AccountKey={AZURE_KEY};BlobEndpoint=http://127.0.0.1:{proxy}/ours"
                BlobServiceClient.from_connection_string(connection).create_container("releases")
                with mock.patch.dict(os.environ, AZURE_STORAGE_CONNECTION_STRING=connection):
                    yield Proxied(proxy)
        finally:
            process.kill()


@pytest.fixture(params=["gs", "az", "s3"])
def store(request):
    """A server, and the URI of an empty prefix on it."""
    server = request.getfixturevalue({"gs": "web", "az": "azurite", "s3": "s3"}[request.param])
    if request.param == "gs":
        (server.root / "releases").mkdir(exist_ok=True)
    server.inject()
    return server, f"{request.param}://releases/{uuid.uuid4().hex[:8]}"


@pytest.mark.parametrize("store", ["gs", "az"], indirect=True)
def test_a_build_equals_a_local_one(store, reference):
    _, uri = store
    build_release(tiny_recipe(), len(open_release(reference)), uri, workers=1)
    stored = open_storage(uri)
    assert {path: stored.read(path) for path in snapshot(reference)} == snapshot(reference)
    assert stored.names() == sorted(entry.name for entry in reference.iterdir())
    assert factory("inspect", uri).exit_code == factory("verify", uri, "--workers", 1).exit_code == 0


def test_a_large_shard_is_uploaded_from_its_file_and_checked_in_parts(store, monkeypatch):
    monkeypatch.setattr(spool, "MEMORY_BYTES", 2000)
    monkeypatch.setattr(verify, "_REQUEST_BYTES", 5000)
    release = open_release(write_release(store[1], 16))
    assert verify.audit_shard(release.storage, release.manifest, release.manifest.shards[0]) == ([], {})


def test_a_bucket_behaves_as_a_folder_does(store, tmp_path):
    _, uri = store
    open_storage(uri + "-sibling").write("a/other", b"other")
    answers = []
    for place in map(open_storage, (tmp_path, uri)):
        assert (place.names("a"), place.sizes("a")) == ([], {})
        for path, data in {"a/b/c": b"old", "a/empty": b"", "ab/d": b"d", "a/gone": b"gone"}.items():
            place.write(path, data)
        place.write("a/b/c", memoryview(b"0123456789"))
        place.delete("a/gone")
        place.delete("a/gone")
        for read in (place.open, place.read):
            with pytest.raises(MissingFileError):
                read("a/gone")
        file = place.open("a/b/c")
        ranges = [bytes(file.read(*ends)) for ends in [(0, 10), (3, 5), (4, 4), (8, 20)]]
        names = [name for name in place.names() if name != ".partial"]
        answers.append((names, place.names("a"), place.sizes("a"), place.read("a/empty"), ranges))
    assert answers[0] == answers[1]


def test_a_large_file_is_written_from_the_disk(store, tmp_path):
    server, uri = store
    data = random.Random(0).randbytes(1 << 20) * 65  # past the size from which Google and Azure take parts
    (tmp_path / "large").write_bytes(data)
    server.inject(503 if uri.startswith("s3") else None, times=1)
    with (tmp_path / "large").open("rb") as source:
        source.seek(7)
        open_storage(uri).write_large("large", source)
    assert sha256(open_storage(uri).read("large")) == sha256(data)


@pytest.mark.parametrize("store", ["gs", "az"], indirect=True)
def test_a_write_and_a_read_pass_through_503s(store):
    server, uri = store
    server.inject(503, match="(PUT|POST) ", times=1)
    release = open_release(write_release(uri, 8))
    assert any(entry["fault"] for entry in server.log())
    release[0]
    server.inject(503, times=1)
    assert release[7].index == 7 and [entry["fault"] for entry in server.log()] == [503, None]


def test_a_denial_is_not_damage_and_quotes_no_key(store, monkeypatch, caplog):
    caplog.set_level("DEBUG")
    monkeypatch.setattr(retry, "RETRY_SECONDS_IF_DENIED", 0)
    server, uri = store
    write_release(uri, 8)
    server.inject(403, match="parquet")
    with pytest.raises(ReleaseError, match=f"cannot read {uri}/data/.*(403|Forbidden)") as caught:
        open_release(uri)[0]
    assert AZURE_KEY not in str(caught.value) and "Authorization" not in caplog.text
    assert "absent/x" in refusal("build", "--n", 8, "--out", uri[:5] + "absent/x")


@pytest.mark.parametrize("store", ["az"], indirect=True)
def test_an_azure_uri_may_name_its_account(store):
    uri = write_release(store[1], 8).replace("az://releases", "abfss://releases@ours.dfs.core.windows.net")
    assert open_release(f"{uri}/manifest.json")[7].index == 7


@pytest.mark.parametrize("uri", ["gs://key:hush@b/x", "gs://b/x?token=hush", "az://b/x?sig=hush", "abfs://hush@b/x"])
def test_credentials_in_a_uri_are_refused_without_being_repeated(uri):
    assert "hush" not in refusal("inspect", uri)


@pytest.mark.parametrize(("scheme", "module", "extra"), [("gs", "gcsfs.core", "gcs"), ("az", "adlfs", "azure")])
def test_a_missing_extra_is_named(monkeypatch, scheme, module, extra):
    monkeypatch.setitem(sys.modules, module, None)
    monkeypatch.setattr(storage, "_filesystems", {})
    assert f"pip install 'episode-factory[{extra}]'" in refusal("inspect", f"{scheme}://bucket/x")
