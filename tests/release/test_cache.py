"""The local cache of remote reads."""

import multiprocessing
import pickle
import random
import shutil
from concurrent.futures import ProcessPoolExecutor

import pytest

from loaders import NumpyLoader
from manifests import ReleaseError, open_release
from manifests.cache import ReadCache
from tests.release.helpers import FORMATS, edit_manifests, factory, snapshot
from tests.support import assert_same_episode, write_release
from tests.support.damage import damage_shard


@pytest.fixture
def published(web, tmp_path, request):
    format = getattr(request, "param", "parquet")
    served, uris = web.publish(write_release(tmp_path / "release", 64, format=format, rows=200, features=5))
    return served, uris["http"]


def entries(folder):
    return sorted(folder.rglob("*.entry"))


def assert_same_episodes(release, folder):
    for actual, expected in zip(release, open_release(folder), strict=True):
        assert_same_episode(actual, expected)


def read_as_rank(release, rank, epoch):
    loader = NumpyLoader(release, rank=rank, world_size=4)
    loader.set_epoch(epoch)
    return [index for batch in loader for index in batch.index.tolist()]


@pytest.mark.parametrize("published", FORMATS, indirect=True)
def test_ranks_share_it_and_the_second_epoch_asks_for_no_data(web, published, tmp_path):
    release = open_release(published[1], cache=tmp_path / "cache")
    for epoch in (0, 1):
        web.inject()
        with ProcessPoolExecutor(4, multiprocessing.get_context("fork")) as ranks:
            seen = ranks.map(read_as_rank, [release] * 4, range(4), [epoch] * 4)
            assert sorted(index for indices in seen for index in indices) == list(range(64))
    assert {entry["request"].rpartition("/")[2] for entry in web.log()} == {"manifest.json"}
    assert_same_episodes(release, published[0])


def test_a_damaged_entry_is_fetched_again_and_mended(web, published, tmp_path, monkeypatch):
    served, uri = published
    monkeypatch.setenv("FACTORY_READ_CACHE", str(cache := tmp_path / "cache"))
    list(open_release(uri))
    intact, rng = {path: path.read_bytes() for path in entries(cache)}, random.Random(0)
    for _ in range(3):
        for path, data in intact.items():
            at = rng.randrange(len(data))
            flipped = data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]
            path.write_bytes(rng.choice([data, b"", data[:at], flipped, rng.choice(list(intact.values()))]))
        (cache / "episode-factory-cache/bytes-used").write_bytes(b"\xff")
        assert_same_episodes(open_release(uri), served)
        assert {path: path.read_bytes() for path in entries(cache)} == intact


def test_it_hides_no_damage(web, published, tmp_path, monkeypatch):
    served, uri = published
    monkeypatch.setenv("FACTORY_READ_CACHE", str(tmp_path / "cache"))
    good = snapshot(served)
    path = damage_shard(served, "flip")
    for _ in range(2):
        with pytest.raises(ReleaseError, match=path):
            list(open_release(uri))
    (served / path).write_bytes(good[path])
    list(open_release(uri))
    damage_shard(served, "flip")
    assert path in factory("verify", uri, "--workers", 1).output
    edit_manifests(served, lambda edited: edited["shards"][0].update(index_sha256=edited["shards"][2]["index_sha256"]))
    with pytest.raises(ReleaseError, match="describes another shard"):
        open_release(uri)[0]


def test_a_small_cache_stays_in_its_bound_and_deletes_only_its_own(web, published, tmp_path):
    served, uri = published
    release = open_release(uri, cache=(cache := tmp_path / "cache"), cache_size="100kB")
    release[0]
    first = entries(cache)[0]
    folders = cache, first.parent.parent, first.parent
    foreign = [folder / name for folder in folders for name in ("notes.txt", first.name + ".bak", "a.entry")]
    foreign += [cache / first.name, first.parent.parent / first.name]
    for path in foreign:
        path.write_bytes(bytes(200_000))
    (first.parent.parent / "link").symlink_to(served, target_is_directory=True)
    before = snapshot(served)
    assert_same_episodes(pickle.loads(pickle.dumps(release)), served)
    assert not first.exists() and snapshot(served) == before
    assert all(path.read_bytes() == bytes(200_000) for path in foreign)
    assert 50_000 < sum(path.stat().st_size for path in set(entries(cache)) - set(foreign)) <= 100_000


def fill(cache, seed):
    rng, largest = random.Random(seed), 0
    for _ in range(150):
        digest = f"{rng.randrange(40):02d}" * 32
        cache.put(digest, 0, bytes(rng.randrange(1, 40_000)))
        with cache._locked_ledger():
            largest = max(largest, sum(path.stat().st_size for path in entries(cache.root)))
    return largest


def test_the_bound_holds_while_processes_race(tmp_path):
    with ProcessPoolExecutor(3, multiprocessing.get_context("fork")) as processes:
        assert 100_000 < max(processes.map(fill, [ReadCache(tmp_path, 200_000)] * 3, range(3))) <= 200_000


def test_reading_goes_on_if_the_cache_is_deleted_or_cannot_be_written(web, published, tmp_path):
    served, uri = published
    release = open_release(uri, cache=(cache := tmp_path / "cache"))
    shutil.rmtree(cache)
    release[0]
    assert entries(cache)
    shutil.rmtree(cache)
    cache.touch()
    assert_same_episodes(release, served)
    with pytest.raises(ReleaseError, match=f"cannot keep a cache in {cache}: Not a directory"):
        open_release(uri, cache=cache)


@pytest.mark.parametrize("size", [50, -1, "lots"])
def test_a_wrong_size_is_refused(tmp_path, size):
    with pytest.raises(ReleaseError, match="written like 200GB"):
        ReadCache(tmp_path, size)
