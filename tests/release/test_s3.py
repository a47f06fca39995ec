"""Releases on an S3 server on loopback."""

import re

import pytest

from factory.build import build_release
from manifests import ReleaseError, open_release
from manifests import s3 as client
from manifests.storage import open_storage
from tests.release.helpers import FORMATS, TINY, N, factory, refusal, started, tiny_recipe
from tests.support import assert_same_episode, write_release
from tests.support.damage import DAMAGES, damage_shard
from tests.support.s3 import ACCESS_KEY, SECRET_KEY


@pytest.mark.parametrize("format", FORMATS)
def test_build_verify_and_read_through_503s(s3, reference, format):
    uri = s3.new_uri()
    s3.inject(503, every=5)
    with started("build", *TINY, "--n", N, "--out", uri, "--format", format, "--workers", 1) as process:
        output = "".join(process.communicate(timeout=120))  # it exits although its S3 client is alive
    assert process.returncode == 0, output
    writes = [entry for entry in s3.log() if entry["request"].startswith("PUT")]
    assert writes[-1]["request"].endswith("/manifest.json") and not any(entry["copy"] for entry in writes)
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
    assert re.search(f"cannot write {uri}/manifests/.*ACCESS_DENIED", refusal("build", *TINY, "--n", 8, "--out", uri))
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


def test_a_brief_denial_passes_and_a_lasting_one_names_the_path(s3):
    uri = write_release(s3.new_uri(), 8)
    s3.inject(403, times=2)
    release = open_release(uri)
    s3.inject(403)
    with pytest.raises(ReleaseError, match=f"cannot read {uri}/data/.*ACCESS_DENIED"):
        release[0]
    assert len(s3.log()) < 10


def test_an_outage_is_not_mistaken_for_damage(s3, monkeypatch):
    uri = write_release(s3.new_uri(), 8)
    s3.inject(403, match="/data/")
    assert "cannot read" in refusal("verify", uri)
    monkeypatch.setattr(client, "PATIENCE", 0.2)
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


def test_a_missing_bucket_and_a_foreign_prefix_are_refused(s3):
    assert "s3://absent/x" in refusal("build", "--n", 8, "--out", "s3://absent/x")
    open_storage(uri := s3.new_uri()).write("notes/a.txt", b"mine")
    assert "holds something else" in refusal("build", "--n", 8, "--out", uri)
