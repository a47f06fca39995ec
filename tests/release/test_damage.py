"""No damaged byte is read as data, and `verify` names everything that is wrong."""

import dataclasses
import json
import shutil
import subprocess
import sys

import numpy as np
import pytest

from manifests import ReleaseError, open_release, writer
from manifests.verify import audit_shard
from tests.release.helpers import FORMATS, edit_manifests, factory
from tests.support import make_episode, write_release
from tests.support.damage import DAMAGES, damage_shard


def audit(folder, number):
    release = open_release(folder)
    return audit_shard(release.storage, release.manifest, release.manifest.shards[number])[0]


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("kind", DAMAGES)
def test_damage_is_caught_by_name(tmp_path, format, kind):
    # One shape throughout, so that swapped shards are as alike as they can be.
    path = damage_shard(write_release(tmp_path, 48, format=format, rows=20, features=4), kind, number=2)
    with pytest.raises(ReleaseError, match=path):
        open_release(tmp_path).read(32, 48)
    [problem] = audit(tmp_path, 2)
    assert path in problem
    assert len(open_release(tmp_path).read(0, 16)) == 16 and not audit(tmp_path, 0)


@pytest.mark.parametrize("format", FORMATS)
def test_a_flipped_bit_anywhere_in_a_shard_is_caught(tmp_path, format):
    write_release(tmp_path, 8, format=format, rows=9, features=3)
    files = [path for folder in ("data", "indexes") for path in (tmp_path / folder).rglob("*") if path.is_file()]
    for file in files:
        sound = file.read_bytes()
        for at in {*range(0, len(sound), 13), len(sound) - 1}:
            file.write_bytes(sound[:at] + bytes([sound[at] ^ 1 << at % 8]) + sound[at + 1 :])
            with pytest.raises(ReleaseError, match=r"000000-.* is damaged"):
                list(open_release(tmp_path))
        file.write_bytes(sound)
    assert len(list(open_release(tmp_path))) == 8


@pytest.mark.parametrize("format", FORMATS)
def test_a_sound_shard_of_another_release_is_caught(tmp_path, format):
    ours, theirs = (
        write_release(tmp_path / str(seed), 16, format=format, seed=seed, rows=20, features=4) for seed in (0, 1)
    )
    for folder in ("data", "indexes"):
        [target], [source] = ((release / folder / "000").iterdir() for release in (ours, theirs))
        shutil.rmtree(target) if target.is_dir() else target.unlink()
        source.rename(target)
        with pytest.raises(ReleaseError, match="damaged"):
            open_release(ours)[0]


def test_damage_after_a_shard_was_opened_is_caught(tmp_path):
    release = open_release(write_release(tmp_path, 32))
    release[16]
    path = damage_shard(tmp_path, "truncate")
    with pytest.raises(ReleaseError, match=path):
        release[31]


def test_an_audit_checks_the_episodes_themselves(tmp_path, monkeypatch):
    faults = {3: {"x": np.full((24, 3), np.inf, np.float32)}, 5: {"n_support": 7}}
    monkeypatch.setattr(writer, "violation", lambda _: None)
    write_release(tmp_path, 8, episode=lambda index: dataclasses.replace(make_episode(index), **faults.get(index, {})))
    infinite, misfit = audit(tmp_path, 0)
    assert "episode 3: x is not finite" in infinite and "episode 5 does not share its block's" in misfit


def test_verify_lists_every_problem(tmp_path):
    write_release(tmp_path, 96)
    assert factory("verify", tmp_path).stdout.endswith(f"{tmp_path} is intact: 96 episodes in 6 shards.\n")
    paths = [damage_shard(tmp_path, kind, number) for number, kind in enumerate(["flip", "truncate", "delete"])]
    [record], [index] = tmp_path.glob("manifests/000/000003-*"), tmp_path.glob("indexes/000/000004-*")
    record.write_text(record.read_text().replace("mlp", "var"))
    index.unlink()
    result = factory("verify", tmp_path)
    assert result.exit_code == 1 and "5 problems" in result.stderr
    for line, path in zip(result.stdout.splitlines()[:-1], [*paths, record, index], strict=True):
        assert str(path) in line


def test_verify_checks_the_manifest_itself(tmp_path):
    write_release(tmp_path, 16)
    edit_manifests(tmp_path, lambda manifest: manifest.update(rejections={"flat": 1}, content="0" * 64))
    manifest = json.loads((tmp_path / "manifest.json").read_text())
    (tmp_path / "manifest.json").write_text(json.dumps(manifest | {"seed": 5}))
    output = factory("verify", tmp_path).stdout
    assert all(words in output for words in ("rejection counts", "content digest", "should be the same"))


def test_checking_a_release_does_not_wait_for_the_generator_to_import():
    script = "import sys, factory.build.verify, factory.cli.describe, factory.build.export; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "manifests.verify" in loaded and not {"numba", "scipy", "pyarrow"} & set(loaded)
