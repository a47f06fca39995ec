"""Episodes come back as they were written, through our reader and through plain libraries."""

import dataclasses
import json
import multiprocessing
import pickle
import shutil
from concurrent.futures import ThreadPoolExecutor

import duckdb
import numpy as np
import psutil
import pyarrow.parquet as pq
import pytest
import zarr
from hypothesis import given, settings
from hypothesis import strategies as st

from manifests import ReleaseError, open_release
from manifests.invariants import content_digest
from tests.release.helpers import FORMATS
from tests.support import assert_same_episode, make_episode, write_release


def varied(index):
    block = index // 8
    episode = make_episode(index, rows=9 + block, features=1 + index % 5, n_classes=3 * (block % 2), missing_rate=0.3)
    return dataclasses.replace(
        episode, omega_json=json.dumps({"α": "é" * index}, ensure_ascii=False), attempt=index % 3
    )


@pytest.fixture(scope="module", params=FORMATS)
def release(request, tmp_path_factory):
    return open_release(write_release(tmp_path_factory.mktemp("r"), 37, format=request.param, episode=varied))


@given(start=st.integers(0, 37), count=st.integers(0, 37))
def test_any_run_of_episodes_comes_back_exactly(release, start, count):
    stop = min(start + count, 37)
    for episode, index in zip(release.read(start, stop), range(start, stop), strict=True):
        assert_same_episode(episode, varied(index))
        assert episode.x.flags.writeable and episode.x.flags.aligned


@settings(max_examples=15)
@given(st.sampled_from(FORMATS), st.integers(2, 70), st.integers(1, 9), st.sampled_from([1, 3, 7]), st.integers(1, 20))
def test_any_shape_and_group_size_round_trips(tmp_path_factory, format, rows, features, group, n):
    def episode(index):
        return make_episode(index, rows, features, n_classes=2, missing_rate=0.5)

    layout = {"block": group, "group_size": group, "shard_size": 2 * group}
    folder = write_release(tmp_path_factory.mktemp("r"), n, format=format, episode=episode, **layout)
    for stored, index in zip(open_release(folder), range(n), strict=True):
        assert_same_episode(stored, episode(index))


@pytest.mark.parametrize("format", FORMATS)
def test_an_episode_larger_than_a_default_page_round_trips(tmp_path, format):
    episode = make_episode(rows=50_001, features=11)
    assert_same_episode(open_release(write_release(tmp_path, 1, format=format, episode=lambda _: episode))[0], episode)


def test_a_release_is_a_sequence(release):
    assert [release[-1].index, release[np.int64(5)].index] == [36, 5]
    assert [episode.index for episode in release[30:] + release[9:2:-3] + release[5:5]] == [*range(30, 37), 9, 6, 3]
    for outside in (37, -38):
        with pytest.raises(IndexError):
            release[outside]


def test_digests_are_equal_across_formats_and_tell_episodes_apart(tmp_path):
    parquet, zarr = (open_release(write_release(tmp_path / name, 37, format=name)) for name in FORMATS)
    assert parquet.manifest.content == zarr.manifest.content
    assert len(set(map(content_digest, parquet))) == 37
    assert parquet.digest != zarr.digest


def test_plain_pyarrow_and_duckdb_read_parquet(tmp_path):
    write_release(tmp_path, 37, episode=varied)
    rows = pq.read_table(tmp_path / "data", page_checksum_verification=True).to_pylist()
    query = duckdb.sql(f"select * from '{tmp_path}/data/*/*.parquet' order by index")
    assert [dict(zip(query.columns, row, strict=True)) for row in query.fetchall()] == rows
    for row, episode in zip(rows, map(varied, range(37)), strict=True):
        bits = np.unpackbits(
            np.array(row.pop("missing_bits"), "<u4").view("u1"), count=episode.x.size, bitorder="little"
        )
        assert bits.tolist() == episode.missing.ravel().tolist()
        assert row == {
            "index": episode.index,
            "n_rows": episode.x.shape[0],
            "n_features": episode.x.shape[1],
            "n_support": episode.n_support,
            "n_classes": episode.n_classes,
            "attempt": episode.attempt,
            "column_types": list(episode.column_types),
            "imputation": list(episode.imputation),
            "x": episode.x.ravel().tolist(),
            "y": episode.y.tolist(),
            "omega": episode.omega_json,
        }


def test_plain_zarr_reads_zarr(tmp_path):
    release = open_release(write_release(tmp_path, 16, format="zarr", episode=varied))
    group = zarr.open_group(tmp_path / release.manifest.shards[0].path, mode="r")
    episodes = list(map(varied, range(16)))
    x, y, missing = (np.concatenate([getattr(e, name) for e in episodes], axis=None) for name in ("x", "y", "missing"))
    assert group.metadata.zarr_format == 3
    np.testing.assert_array_equal(group["x"][:], x)
    np.testing.assert_array_equal(group["y"][:], y)
    np.testing.assert_array_equal(np.unpackbits(group["missing"][:], count=len(x), bitorder="little"), missing)
    assert group["omega"][:].tolist() == [episode.omega_json for episode in episodes]
    assert group.attrs["n_features"] == [episode.x.shape[1] for episode in episodes]


def test_a_zarr_chunk_of_zeros_is_still_written(tmp_path):
    write_release(tmp_path, 4, format="zarr", episode=lambda index: make_episode(index, missing_rate=0))
    assert len(list(tmp_path.glob("data/*/*/missing/c/0"))) == 1


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"x": np.full((24, 3), np.nan, np.float32)}, "x is not finite"),
        ({"x": np.zeros((24, 3))}, "not a float32 table"),
        ({"y": np.full(24, 3)}, "outside 0..n_classes-1"),
        ({"y": np.full(24, np.inf, np.float32), "n_classes": 0}, "y is not finite"),
        ({"y": np.zeros(23, np.int64)}, "y is not one"),
        ({"n_support": 24}, "query is empty"),
        ({"missing": np.ones((24, 3), bool)}, "no imputation"),
        ({"column_types": ("continuous", "text", "count")}, "column_types"),
        ({"index": 5}, "numbered 5"),
    ],
)
def test_an_invalid_episode_is_never_stored(tmp_path, change, cause):
    with pytest.raises(ReleaseError, match=f"episode 2 .*{cause}"):
        write_release(tmp_path, 4, episode=lambda i: dataclasses.replace(make_episode(i), **change if i == 2 else {}))
    assert not list(tmp_path.iterdir())


def test_threads_and_forks_share_a_release(release):
    expected = [content_digest(varied(index)) for index in range(37)]
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(lambda index: content_digest(release[index]), range(37))) == expected
    context = multiprocessing.get_context("fork")
    results = context.SimpleQueue()
    child = context.Process(target=lambda: results.put(list(map(content_digest, release))))
    child.start()
    child.join(60)
    assert child.exitcode == 0 and results.get() == expected


def test_reading_holds_no_file_open(tmp_path):
    release, before = open_release(write_release(tmp_path, 400, shard_size=4)), psutil.Process().num_fds()
    assert len(list(release)) == 400
    assert psutil.Process().num_fds() <= before


def test_a_pickle_keeps_its_version_and_refuses_a_replacement(tmp_path):
    pickled = pickle.dumps(open_release(write_release(tmp_path / "r", 20)))
    write_release(tmp_path / "r", 40)
    assert len(pickle.loads(pickled)) == 20
    shutil.rmtree(tmp_path / "r")
    write_release(tmp_path / "r", 20, seed=1)
    with pytest.raises(ReleaseError, match="replaced"):
        pickle.loads(pickled)
