"""However a release came to its size, `data/` holds each episode once and every version opens."""

import contextlib
import itertools
import shutil

import duckdb
import pyarrow.parquet as pq
import pytest

from factory.build import build_release, plan_release
from factory.build.driver import run_plan
from manifests import open_release, versions
from manifests.errors import ReleaseError, RivalVersionError
from manifests.schema import Place
from manifests.storage import LocalStorage
from manifests.writer import encode_shard
from tests.release.helpers import FORMATS, N, factory, snapshot, tiny_recipe, unfinish
from tests.support import make_episode, write_release
from tests.support.releases import make_spec


def assert_each_episode_once(folder, n):
    assert pq.read_table(folder / "data", columns=["index"])["index"].to_pylist() == list(range(n))
    assert duckdb.sql(f"select count(*), count(distinct index) from '{folder}/data/*/*.parquet'").fetchall() == [(n, n)]


def store(folder, first, stop, format="parquet"):
    """One shard of `write_release`'s layout, as a build that has not published leaves it."""
    place = Place(first // 16, first, stop)
    draws = ((make_episode(index), []) for index in place.indices)
    return encode_shard(make_spec(format=format), place, draws, "test").store(LocalStorage(folder))


def test_growth_repeats_no_episode_and_disturbs_no_reader(built, tmp_path):
    reader = iter(open_release(built))
    next(reader)
    for n in (N + 1, 800):
        build_release(tiny_recipe(), n, built, workers=1)
        assert_each_episode_once(built, n)
    assert [episode.index for episode in reader] == list(range(1, N))
    assert [len(list(open_release(built, version))) for version in (1, 2, 3)] == [N, N + 1, 800]
    assert factory("verify", built, "--workers", 1).exit_code == 0
    assert factory("rebuild", built, "--out", tmp_path / "again", "--workers", 1).exit_code == 0
    assert snapshot(tmp_path / "again/data") == snapshot(built / "data")


def test_a_build_resumed_at_another_size_drops_its_old_last_shard(built):
    unfinish(built)
    assert build_release(tiny_recipe(), 520, built, workers=1).generated == 8
    assert_each_episode_once(built, 520)


def test_a_build_builds_on_a_version_that_a_rival_published_meanwhile(tmp_path):
    larger = plan_release(tiny_recipe(), 40, tmp_path)
    build_release(tiny_recipe(), 20, tmp_path, workers=1)
    assert run_plan(larger, 1).manifest.version == 2
    assert_each_episode_once(tmp_path, 40)
    assert len(list(open_release(tmp_path, 1))) == 20


def test_a_rival_that_appears_at_the_last_moment_keeps_its_version(tmp_path, monkeypatch):
    larger, write = [store(tmp_path, 0, 12)], LocalStorage.write

    def write_after_a_rival(*arguments, **options):
        monkeypatch.undo()
        write_release(tmp_path, 8, episode=make_episode)
        write(*arguments, **options)

    monkeypatch.setattr(LocalStorage, "write", write_after_a_rival)
    with pytest.raises(RivalVersionError):
        versions.publish(LocalStorage(tmp_path), make_spec(), larger)
    assert [path.name for path in tmp_path.glob("versions/*")] == ["0001-8.json"]
    assert_each_episode_once(tmp_path, 8)


def test_a_withdrawn_version_does_not_stay_at_the_root(tmp_path, monkeypatch):
    storage, larger, write = LocalStorage(tmp_path), [store(tmp_path, 0, 12)], LocalStorage.write

    def write_while_a_rival_finishes(*arguments, **options):
        monkeypatch.undo()
        write_release(tmp_path, 8, episode=make_episode)
        write(*arguments, **options)
        versions.copy_newest_to_root(storage)

    monkeypatch.setattr(LocalStorage, "write", write_while_a_rival_finishes)
    with pytest.raises(RivalVersionError):
        versions.publish(storage, make_spec(), larger)
    assert len(list(open_release(tmp_path))) == 8


def test_rivals_of_one_size_whose_bytes_differ_do_not_delete_each_others_shards(tmp_path, monkeypatch):
    ours, write = [store(tmp_path, 0, 8)], LocalStorage.write

    def write_after_a_rival(*arguments, **options):
        monkeypatch.undo()
        write_release(tmp_path, 8, episode=lambda index: make_episode(index, seed=1))
        write(*arguments, **options)

    monkeypatch.setattr(LocalStorage, "write", write_after_a_rival)
    with pytest.raises(ReleaseError, match="lists shards that are missing"):
        versions.publish(LocalStorage(tmp_path), make_spec(), ours)
    assert len(list(open_release(tmp_path))) == 8


class Crash(Exception):
    pass


@pytest.mark.parametrize("format", FORMATS)
def test_a_crash_at_any_step_of_growth_loses_nothing(tmp_path, monkeypatch, format):
    def grow(folder):
        return write_release(folder, 28, format=format, episode=make_episode)

    start = write_release(tmp_path / "start", 20, format=format, episode=make_episode)
    store(start, 20, 32, format)  # an unfinished larger build left one shard that overlaps, and one that does not
    beyond = store(start, 32, 48, format)
    calm = grow(shutil.copytree(start, tmp_path / "calm"))
    assert sorted(calm.glob("data/*/*")) == [calm / s.path for s in (*open_release(calm).manifest.shards, beyond.shard)]
    receipts = [store(tmp_path / "other", *span, format) for span in [(0, 16), (16, 20)]]

    def publish(folder):
        versions.publish(LocalStorage(folder), make_spec(format=format), [*receipts, store(folder, 20, 28, format)])

    def crashing(method, steps_left):
        def call(*arguments, **options):
            if not next(steps_left):
                raise Crash
            method(*arguments, **options)

        return call

    for steps in itertools.count():
        folder, countdown = shutil.copytree(start, tmp_path / str(steps)), itertools.count(steps, -1)
        with monkeypatch.context() as patch, contextlib.suppress(Crash):
            for name in ("write", "delete", "delete_folder"):
                patch.setattr(LocalStorage, name, crashing(getattr(LocalStorage, name), countdown))
            publish(folder)
            break
        assert len(list(open_release(folder, 1))) == 20 and len(list(open_release(folder))) in (20, 28)
        publish(folder)
        assert snapshot(folder) == snapshot(calm)
    assert steps >= 9
