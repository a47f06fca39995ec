"""Releases that are wrong, and stores that misbehave."""

import json
import re
import shutil
from itertools import islice

import pytest
import torch

from loaders import EpisodeLoader, LoaderError
from manifests import ReleaseError, open_release
from tests.loading.memory import indices
from tests.support import write_release
from tests.support.damage import DAMAGES, damage_shard


def assert_stops_at_damage(location, kind, **options):
    sound = list(EpisodeLoader(location, shuffle=False))
    shard = damage_shard(location, kind, number=2)
    named = [shard, open_release(location).manifest.shards[1].path] if kind == "swap" else [shard]
    loader, delivered = EpisodeLoader(location, shuffle=False, **options), []
    with pytest.raises(ReleaseError, match="|".join(map(re.escape, named))) as caught:
        delivered.extend(loader)
    assert "\n" not in str(caught.value)
    assert loader.state_dict()["consumed"] == 4 * len(delivered)
    for batch, expected in zip(delivered, sound, strict=False):
        torch.testing.assert_close(batch.tensors(), expected.tensors(), rtol=0, atol=0)


@pytest.mark.parametrize("kind", DAMAGES)
@pytest.mark.parametrize("format", ["parquet", "zarr"])
@pytest.mark.parametrize("remote", [False, True], ids=["local", "s3"])
def test_a_damaged_shard_is_named_and_never_read_as_data(request, tmp_path, remote, format, kind):
    location = request.getfixturevalue("s3").new_uri() if remote else tmp_path
    # Equal shapes give shards of equal size, so only their content can betray a swap.
    assert_stops_at_damage(write_release(location, 48, format=format, rows=20, features=3), kind)


@pytest.mark.parametrize("kind", DAMAGES)
def test_several_workers_stop_at_damage_too(tmp_path, kind):
    assert_stops_at_damage(write_release(tmp_path, 48, rows=900, features=20, group_size=1), kind, num_workers=2)


def test_a_wrong_path_is_named(tmp_path):
    with pytest.raises(ReleaseError, match="nowhere"):
        EpisodeLoader(tmp_path / "nowhere")


def test_a_list_of_paths_points_to_mix(uneven):
    with pytest.raises(LoaderError, match="pass Mix"):
        EpisodeLoader([uneven, uneven])


def test_a_newer_format_is_refused(tmp_path):
    manifest = write_release(tmp_path, 32) / "manifest.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format_version": 99}))
    with pytest.raises(ReleaseError, match=f"{re.escape(str(manifest))} is in format 99"):
        EpisodeLoader(tmp_path)


def test_a_release_replaced_at_the_same_path_is_never_taken_for_the_old_one(tmp_path):
    path = write_release(tmp_path / "release", 32)
    loader = EpisodeLoader(path)
    list(loader)
    shutil.rmtree(path)
    write_release(path, 32, rows=20)
    with pytest.raises(LoaderError, match="another release"):
        EpisodeLoader(path).load_state_dict(loader.state_dict())
    with pytest.raises(ReleaseError, match=re.escape(str(path))):
        list(loader)


def test_a_state_follows_its_release_to_a_copy_and_to_its_version_in_a_grown_release(uneven, tmp_path):
    loader = EpisodeLoader(uneven)
    list(islice(loader, 5))
    grown = write_release(shutil.copytree(uneven, tmp_path / "copy"), 100)
    with pytest.raises(LoaderError, match="release version"):
        EpisodeLoader(grown).load_state_dict(loader.state_dict())
    again = EpisodeLoader(open_release(grown, version=1))
    again.load_state_dict(loader.state_dict())
    assert indices(again) == indices(loader)[20:]


def test_a_late_resume_opens_no_finished_shard(tmp_path):
    release = open_release(write_release(tmp_path, 320))
    loader = EpisodeLoader(release)
    order = indices(loader)
    loader.set_epoch(0)
    list(islice(loader, 71))
    unfinished = {index // release.shard_size for index in order[284:]}
    for number in set(range(20)) - unfinished:
        (tmp_path / release.manifest.shards[number].path).unlink()
    again = EpisodeLoader(tmp_path)
    again.load_state_dict(loader.state_dict())
    assert indices(again) == order[284:] and len(unfinished) <= 4


def test_throttling_is_waited_out_and_a_denial_names_the_shard(s3):
    uri = write_release(s3.new_uri(), 48)
    s3.inject(503, every=3, match="GET .*parquet")
    assert sorted(indices(EpisodeLoader(uri))) == list(range(48))
    assert any(entry["fault"] for entry in s3.log())
    s3.inject(403, match="parquet")
    with pytest.raises(ReleaseError, match=f"{uri}/data/.*parquet"):
        list(EpisodeLoader(uri))


@pytest.mark.parametrize("format", ["parquet", "zarr"])
def test_ranks_together_fetch_about_the_size_of_the_release(s3, format):
    uri = write_release(s3.new_uri(), 128, format=format, rows=500, features=25, block=32, shard_size=64)
    size = open_release(uri).manifest.bytes
    s3.inject()
    seen = [index for rank in range(4) for index in indices(EpisodeLoader(uri, rank=rank, world_size=4))]
    assert sorted(seen) == list(range(128))
    assert size < sum(entry["bytes"] for entry in s3.log()) < 1.3 * size
