"""Releases read from a web server and from a mock of the Hub, on loopback."""

import itertools
import json
import logging
import pickle
import socket
import subprocess
import sys
import time
import traceback
from collections import Counter
from email.utils import formatdate

import numpy as np
import pytest

from loaders import NumpyLoader
from manifests import ReleaseError, inventory, open_release
from manifests.errors import DamageError
from manifests.remote import file as remote_file
from manifests.remote import retry
from tests.release.helpers import FORMATS, TINY, edit_manifests, factory, refusal, snapshot
from tests.support import assert_same_episode, write_release
from tests.support.damage import DAMAGES, damage_shard
from tests.support.web import TOKEN


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    return {format: write_release(tmp_path_factory.mktemp(format), 48, format=format) for format in FORMATS}


@pytest.fixture
def folder(folders):
    return folders["parquet"]


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(retry, "RETRY_SECONDS", 0.1)
    monkeypatch.setattr(retry, "RETRY_SECONDS_IF_DENIED", 0)


def assert_same_batches(source, folder, **options):
    for remote, local in zip(NumpyLoader(source, **options), NumpyLoader(folder), strict=True):
        for name in ("x", "y", "missing", "index"):
            np.testing.assert_array_equal(getattr(remote, name), getattr(local, name))


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("route", ["http", "hf"])
def test_batches_are_those_of_the_disk_through_every_passing_fault(web, folders, format, route):
    _, uris = web.publish(folders[format])
    faults = [429, 503, "dropped", "cut short"]
    web.inject(faults, every=4)
    web.cdn.inject(faults, every=4)
    for _ in range(2):
        assert_same_batches(uris[route], folders[format])
    assert {entry["fault"] for entry in web.log()} == {None, *faults}


def test_forked_workers_read_after_their_parent_has(web, folder):
    release = open_release(web.publish(folder)[1]["hf"])
    release[0]
    assert_same_batches(release, folder, num_workers=2)
    assert release[47].index == 47


@pytest.mark.parametrize("route", ["signed", "hf"])
def test_every_command_reads_a_url(web, folder, tmp_path, route):
    uri = web.publish(folder)[1][route]
    for command in [
        ("inspect", uri),
        ("inspect", uri, "--episode", 47),
        ("verify", uri, "--workers", 1),
        ("export", uri, "--to", tmp_path / "dump.h5"),
        ("evaluate", "sklearn.naive_bayes:GaussianNB", "--on", uri, "--json"),
    ]:
        result = factory(*command)
        assert result.exit_code == 0 and "hush" not in result.output, result.output
    assert b"hush" not in (tmp_path / "dump.h5").read_bytes()


def test_a_release_is_rebuilt_from_its_manifests_url(web, reference, tmp_path):
    uri = web.publish(reference)[1]["signed"].replace("?", "/manifest.json?")
    result = factory("rebuild", uri, "--out", tmp_path, "--workers", 1)
    assert result.exit_code == 0 and "hush" not in result.output
    assert snapshot(tmp_path) == snapshot(reference)


@pytest.mark.parametrize("revision", ["main", "v1.0", "refs/pr/3"])
@pytest.mark.parametrize("subfolder", ["", "sets/é 1"])
def test_hub_revisions_and_subfolders(web, folder, revision, subfolder):
    uri = web.publish(folder, revision=revision, folder=subfolder)[1]["hf"]
    for location in (uri, uri.replace("refs/pr/3", "refs%2Fpr%2F3"), uri.rstrip("/") + "/versions/0001-48.json"):
        assert open_release(open_release(location).uri)[47].index == 47


def test_the_hub_is_asked_once_per_file_and_an_expired_link_is_renewed(web, folder):
    release = open_release(web.publish(folder)[1]["hf"])
    [release[index] for index in range(16)]
    assert sum(".parquet" in entry["request"] for entry in web.log()) == 1
    web.cdn.inject(403, times=1)
    assert release[3].index == 3
    web.inject()
    assert release[9].index == 9 and not web.log()


@pytest.mark.parametrize("saved", [False, True], ids=["HF_TOKEN", "hf auth login"])
def test_a_private_dataset_needs_the_token(web, folder, monkeypatch, tmp_path, impatient, saved):
    uri = web.publish(folder, "private")[1]["hf"]
    assert "HTTP 401 RepoNotFound" in refusal("inspect", uri)
    (tmp_path / "token").write_text(TOKEN + "\n")
    monkeypatch.setenv(*(("HF_HOME", str(tmp_path)) if saved else ("HF_TOKEN", TOKEN + "\r")))
    assert open_release(uri)[0].index == 0
    assert TOKEN.encode() not in pickle.dumps(open_release(uri))
    assert "HTTP 404 RevisionNotFound" in refusal("inspect", uri.rstrip("/") + "@absent")


@pytest.mark.parametrize("route", ["signed", "password", "hf"])
def test_a_secret_reaches_only_its_own_host(web, folder, monkeypatch, caplog, impatient, route):
    caplog.set_level(logging.DEBUG)
    monkeypatch.setenv("HF_TOKEN", TOKEN)
    uris = web.publish(folder, "private")[1]
    loader = NumpyLoader(uris[route])
    list(loader)
    [release] = loader.sources
    shown = [repr(release), repr(release.storage), release.uri, json.dumps(loader.state_dict())]
    assert bool(web.cdn.log()) == (route != "signed")
    assert not any("authorization" in entry["headers"].lower() for entry in web.cdn.log())
    assert any("authorization" in entry["headers"].lower() for entry in web.log()) == (route != "signed")
    for fault, match in itertools.product([403, 503, "dropped"], ["manifest.json", "parquet"]):
        web.inject(fault, match=match)
        with pytest.raises(ReleaseError, match="cannot read") as caught:
            open_release(uris[route])[0]
        assert not isinstance(caught.value, DamageError) and not caught.value.__context__
        shown += traceback.format_exception(caught.value.with_traceback(None))
    assert "hush" not in "".join(shown) + caplog.text


@pytest.mark.parametrize(
    ("uri", "cause"),
    [
        ("http://me:hush/more@127.0.0.1:{port}/files/x", "percent-encoded"),
        ("http://me:hush@127.0.0.1:{port}/files/absent?hush", "is not a release"),
        ("http://127.0.0.1:{port}/loop/x?hush", "redirects in a loop"),
        ("http://127.0.0.1:{closed}/x?hush", "Connect call failed|Cannot connect"),
        ("https://127.0.0.1:{port}/x?hush", "cannot read"),
        ("hf://hush@datasets/a/b", "hf://datasets/OWNER/NAME"),
        ("hf://datasets/a/b?token=hush", "hf://datasets/OWNER/NAME"),
        ("hf://owner/model", "hf://datasets/OWNER/NAME"),
    ],
)
def test_a_wrong_url_is_explained_and_not_repeated(web, impatient, uri, cause):
    with socket.socket() as unused, pytest.raises(ReleaseError, match=cause) as caught:
        unused.bind(("127.0.0.1", 0))
        open_release(uri.format(port=web.port, closed=unused.getsockname()[1]))
    assert "hush" not in str(caught.value)


@pytest.mark.parametrize("header", ["Retry-After: 1", "Retry-After: {date}", 'RateLimit: "resolvers";r=0;t=1'])
def test_the_wait_that_a_server_asks_for_is_kept(web, folder, impatient, header):
    uri = web.publish(folder)[1]["http"]
    started = time.time()
    web.inject(429, times=1, header=header.format(date=formatdate(started + 2, usegmt=True)))
    open_release(uri)
    assert len(web.log()) == 2 and web.log()[1]["time"] - started >= 1


def test_a_very_long_wait_is_an_error_at_once(web, folder):
    web.inject(429, header="Retry-After: 3600")
    assert "Too Many Requests, and the server asks for a wait of 3,600 s" in refusal(
        "inspect", web.publish(folder)[1]["http"]
    )
    assert len(web.log()) == 1


@pytest.mark.parametrize("format", FORMATS)
def test_a_server_that_ignores_ranges_is_not_asked_again_for_each_read(web, folders, monkeypatch, format):
    uri = web.publish(folders[format])[1]["http"]
    web.inject("no ranges")
    release = open_release(uri)
    for index, local in enumerate(open_release(folders[format])):
        assert_same_episode(release[index], local)
    assert max(Counter(entry["request"] for entry in web.log()).values()) <= 2  # Zarr's first reads go together
    monkeypatch.setattr(remote_file, "WHOLE_FILE_BYTES", limit := 8 * max(map(len, remote_file._whole_files.values())))
    for _ in range(3):
        assert_same_batches(uri, folders[format])
    assert sum(map(len, remote_file._whole_files.values())) <= limit
    monkeypatch.setattr(remote_file, "WHOLE_FILE_BYTES", 1000)
    with pytest.raises(ReleaseError, match="the server ignores range requests"):
        open_release(uri)[0]


@pytest.mark.parametrize("kind", [*DAMAGES, "empty"])
def test_damage_is_caught_by_name(web, folder, kind):
    served, uris = web.publish(folder)
    path = damage_shard(served, "truncate" if kind == "empty" else kind)
    if kind == "empty":
        (served / path).write_bytes(b"")
    with pytest.raises(DamageError, match=f"{uris['http']}/{path}"):
        open_release(uris["http"]).read(16, 32)


def test_what_needs_a_listing_elsewhere(web, built, monkeypatch):
    served, uris = web.publish(built)
    edit_manifests(served, lambda manifest: manifest.update(seed=5))
    assert "has been changed since the build" in factory("verify", uris["http"], "--workers", 1).output
    assert open_release(uris["http"], version=1).manifest.version == 1
    with pytest.raises(ReleaseError, match=r"name the version's manifest: .*/versions/0002-EPISODES\.json"):
        open_release(uris["http"], version=2)
    damage_shard(served, "truncate", len(open_release(served).manifest.shards) - 1)
    monkeypatch.setattr(inventory, "MOST_SHARDS_ASKED_FOR", 2)
    assert "lacks 1 of" in refusal("inspect", uris["http"])
    assert "can only be read" in refusal("build", *TINY, "--n", 8, "--out", uris["hf"])


def test_a_local_release_imports_no_network_library(folder):
    script = f"import sys, manifests; manifests.open_release({str(folder)!r})[0]; print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"fsspec", "aiohttp", "botocore"} & set(imported)
