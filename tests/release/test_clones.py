"""Releases as Git delivers them: with Windows line ends, with Git LFS pointers, or without their shards."""

import hashlib
import json
import shutil
import subprocess
from pathlib import Path

import pytest

from factory.build import build_release
from loaders import EpisodeLoader
from manifests import ReleaseError, inventory, open_release
from tests.release.helpers import FORMATS, factory, snapshot, tiny_recipe
from tests.support import assert_same_episode, write_release
from tests.support.damage import DAMAGES, damage_shard

FIXTURES = Path(__file__).parents[1] / "fixtures"


def clone(source, into):
    """What `git clone` gives where core.autocrlf is true."""
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@localhost"]
    origin = shutil.copytree(source, into.with_name("origin"))
    for command in (
        ["init"],
        ["add", "."],
        ["commit", "-m", "Publish"],
        ["clone", "-c", "core.autocrlf=true", ".", into],
    ):
        subprocess.run([*git, *command], cwd=origin, check=True, capture_output=True)
    assert b"\r\n" in (into / "manifest.json").read_bytes()
    return into


def leave_lfs_pointers(path):
    for file in [path, *path.rglob("*")]:
        if file.is_file():
            oid, size = hashlib.sha256(file.read_bytes()).hexdigest(), file.stat().st_size
            file.write_text(f"version https://git-lfs.github.com/spec/v1\noid sha256:{oid}\nsize {size}\n")


@pytest.mark.parametrize("format", FORMATS)
def test_a_clone_of_format_1_opens_verifies_and_takes_its_loader_states(tmp_path, format):
    source = FIXTURES / f"format-1-{format}"
    release = open_release(cloned := clone(source, tmp_path / "clone"))
    assert release.digest == hashlib.sha256((source / "manifest.json").read_bytes()).hexdigest()
    for ours, theirs in zip(release, open_release(source), strict=True):
        assert_same_episode(ours, theirs)
    assert factory("verify", cloned, "--workers", 1).exit_code == factory("inspect", cloned).exit_code == 0

    batches = iter(first := EpisodeLoader(source, 2))
    next(batches)
    state, rest = first.state_dict(), [batch.index.tolist() for batch in batches]
    # Version 0.1.0 hashed the clone's manifest as it lay on the disk.
    saved_in_the_clone = state | {"releases": [hashlib.sha256((cloned / "manifest.json").read_bytes()).hexdigest()]}
    for saved in (state, saved_in_the_clone):
        (resumed := EpisodeLoader(cloned, 2)).load_state_dict(saved)
        assert [batch.index.tolist() for batch in resumed] == rest and len(rest) == 2


@pytest.mark.parametrize("format", FORMATS)
def test_a_clone_grows_as_its_origin_does(tmp_path, format):
    source = write_release(tmp_path / "source", 20, format=format)
    before = snapshot(cloned := clone(source, tmp_path / "clone"))
    write_release(cloned, 20, format=format)
    assert all(snapshot(cloned)[name] == before[name] for name in ("manifest.json", "README.md"))
    grown = [open_release(write_release(folder, 40, format=format)) for folder in (source, cloned)]
    assert grown[0].digest == grown[1].digest and len(list(open_release(cloned, version=1))) == 20
    assert not list(cloned.glob("README.edited*"))


def test_a_build_reuses_the_shards_of_a_clone(tmp_path):
    (source := tmp_path / "source").mkdir()
    (source / ".gitattributes").touch()  # as in a new repository on the Hugging Face Hub
    build_release(tiny_recipe(), 256, source, format="zarr", workers=1)
    cloned = clone(source, tmp_path / "clone")
    assert build_release(tiny_recipe(), 260, cloned, format="zarr", workers=1).generated == 4
    assert len(list(open_release(cloned))) == 260


@pytest.mark.parametrize("format", FORMATS)
def test_damage_to_a_clone_is_still_caught(tmp_path, format):
    cloned = clone(write_release(tmp_path / "source", 32, format=format, rows=20, features=4), tmp_path / "clone")
    for kind in DAMAGES:
        path = damage_shard(damaged := shutil.copytree(cloned, tmp_path / kind), kind)
        with pytest.raises(ReleaseError, match=path):
            open_release(damaged).read(16, 32)
    for file in filter(Path.is_file, cloned.glob("data/000/000000*/**/*" if format == "zarr" else "data/000/000000*")):
        sound = file.read_bytes()
        # Line ends are forgiven only in JSON, and nothing else is forgiven there.
        edit = (b" ", b"\t") if file.suffix == ".json" else (b"\n", b"\r\n")
        file.write_bytes(sound.replace(*edit, 1) if edit[0] in sound else sound + edit[1])
        with pytest.raises(ReleaseError, match="damaged"):
            open_release(cloned)[0]
        file.write_bytes(sound)


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("part", ["data/000/000001*", "indexes", "manifest.json"])
def test_git_lfs_pointers_are_named_as_such(tmp_path, format, part):
    leave_lfs_pointers(next(write_release(tmp_path, 48, format=format).glob(part)))
    with pytest.raises(ReleaseError, match=r"is a Git LFS pointer: run `git lfs pull`"):
        open_release(tmp_path)[16]
    result = factory("inspect", tmp_path)
    assert result.exit_code == 1 and "git lfs pull" in result.stderr


@pytest.mark.parametrize("format", FORMATS)
def test_inspect_says_that_a_lone_manifest_has_no_shards(tmp_path, format):
    shutil.copy(FIXTURES / f"format-1-{format}" / "manifest.json", tmp_path)
    text, as_json = factory("inspect", tmp_path), factory("inspect", tmp_path, "--json")
    assert "1 of 1 shard" in text.stdout and "1 of 1 shard" in text.stderr
    assert json.loads(as_json.stdout)["incomplete_shards"] == [0]
    assert text.exit_code == as_json.exit_code == 1


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("remote", [False, True], ids=["folder", "s3"])
def test_inspect_lists_the_shards_that_are_missing_or_short(tmp_path, s3, format, remote):
    location = write_release(s3.new_uri() if remote else tmp_path, 64, format=format)
    s3.inject()
    assert factory("inspect", location).exit_code == 0
    assert len(s3.log()) <= 3  # the manifest, and one listing each of the data and the indexes
    damage_shard(location, "delete", 0)
    damage_shard(location, "truncate", 2)
    storage = open_release(location).storage
    storage.delete(f"indexes/000/{storage.names('indexes/000')[3]}")
    assert json.loads(factory("inspect", location, "--json").stdout)["incomplete_shards"] == [0, 2, 3]


def test_past_its_budget_an_inventory_still_finds_every_missing_shard(tmp_path, monkeypatch):
    write_release(tmp_path, 1002, block=1, shard_size=1, rows=4, features=1)
    damage_shard(tmp_path, "truncate", 5)
    damage_shard(tmp_path, "delete", 1001)
    monkeypatch.setattr(inventory, "MOST_FILES_MEASURED", 1000)
    release = open_release(tmp_path)
    assert inventory.incomplete_shards(release.storage, release.manifest) == [5, 1001]
