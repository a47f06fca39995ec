"""Shards fit the hosts at full size, change nothing but the files, and are not held in memory."""

import tracemalloc
from fnmatch import fnmatch
from itertools import pairwise

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.scale import FULL_SIZE, footprint, simulate
from factory.build import layout, plan_release
from factory.recipes import load_recipe
from loaders.order import SourceOrder
from loaders.sources import Head
from manifests import ReleaseError, open_release, spool
from tests.release.helpers import FORMATS, TINY, N, factory, refusal, snapshot, tiny_recipe
from tests.support import make_episode, write_release
from tests.support.releases import make_spec


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    folder = tmp_path_factory.mktemp("large")
    simulate(folder, "default", 3_000_000, "parquet")
    return open_release(folder)


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("shape", ["default", "stage1"])
def test_35_million_episodes_fit_the_hosts(tmp_path, shape, format):
    manifest = simulate(tmp_path, shape, FULL_SIZE, format)
    files, fullest_folder, card_bytes = footprint(tmp_path, manifest)
    assert files < 100_000 and fullest_folder <= 1000 and card_bytes < 10_000
    assert max(shard.bytes for shard in manifest.shards) <= {"parquet": 300e6, "zarr": 1100e6}[format]


def test_no_shard_is_a_large_share_of_what_comes_before_it(large):
    assert all(stop - first <= max(256, first / 256) for first, stop in pairwise(large.shard_starts))


def test_the_cards_patterns_match_its_version_and_no_later_shard(large):
    header = yaml.safe_load(large.storage.read("README.md").split(b"---\n")[1])
    patterns = header["configs"][0]["data_files"][0]["path"]
    later = plan_release(load_recipe("g2b"), 3_500_000, large.uri).shards[len(large.manifest.shards) :]
    listed = [shard.path for shard in large.manifest.shards]
    stored = listed + [place.data_path("0" * 64, "parquet") for place in later]
    assert later[0].first == 3_000_000
    assert [path for pattern in patterns for path in stored if fnmatch(path, pattern)] == listed


def test_a_shuffle_of_a_large_release_opens_few_shards_at_a_time(large):
    indices = SourceOrder(large, "key", True).indices(0, 0, 8 * 4096)
    assert len(set(map(large.shard_of, indices))) <= 64 < len({index // 256 for index in indices})


def test_a_head_is_shuffled_as_a_release_of_its_length(large, tmp_path):
    simulate(tmp_path, "default", 200_000, "zarr")
    head, short = (SourceOrder(source, "key", True) for source in (Head(large, 200_000), open_release(tmp_path)))
    assert head.indices(1, 5000, 9000) == short.indices(1, 5000, 9000)


@given(st.integers(1, 3000), st.lists(st.integers(1, 3000), max_size=3), st.integers(10_000, 3_000_000))
def test_shards_tile_a_release_within_their_size(n, ends, shard_bytes):
    shape = tiny_recipe().shape
    spec = make_spec(block=32, shard_size=256).model_copy(update={"shard_bytes": shard_bytes})
    shards = layout.cut_shards(spec, shape, n, [], ends)
    assert [index for shard in shards for index in shard.indices] == list(range(n))
    sizes = layout.episode_bytes(shape, 0, 0, n)
    for _, first, stop in shards:
        assert stop - first <= 4 or sizes[first:stop].sum() <= shard_bytes
        assert first % 4 == 0 or first // 4 == (stop - 1) // 4  # no group crosses a block
    for end in ends:
        assert end > n or layout.cut_shards(spec, shape, end, [], ends) == [s for s in shards if s.stop <= end]


def test_a_shard_size_changes_the_files_and_nothing_else(reference, tmp_path):
    build = "build", *TINY, "--out", tmp_path, "--workers", 1, "--n"
    assert factory(*build, N, "--shard-size", "200kB").exit_code == 0
    ours, usual = open_release(tmp_path), open_release(reference)
    assert all(100_000 < shard.bytes <= 200_000 for shard in ours.manifest.shards[:-1]) and len(ours.shard_starts) > 9
    assert ours.manifest.content == usual.manifest.content
    assert SourceOrder(ours, "key", True).indices(0, 0, N) == SourceOrder(usual, "key", True).indices(0, 0, N)
    assert [episode.index for episode in ours.read(30, 170)] == list(range(30, 170))
    assert "shard_bytes is 200000, not 1048576" in refusal(*build, N, "--shard-size", "1MiB")
    assert plan_release(tiny_recipe(), 2 * N, tmp_path).spec.shard_bytes == 200_000


@pytest.mark.parametrize(
    ("text", "outcome"),
    [
        *((text, "not 5.0 GB") for text in ("5GB", "5g", "5000 mb", "5000000000")),
        ("4.5GiB", "not 4.8 GB"),
        ("64", "from 10.0 kB to 4.0 GB, not 64 bytes"),
        *((text, "is not a size") for text in ("", "large", "-1MB", "1,5GB", "64MB!", "1.2.3MB")),
    ],
)
def test_a_shard_size_is_read_as_people_write_it(tmp_path, text, outcome):
    assert outcome in factory("build", "--out", tmp_path, f"--shard-size={text}").stderr


@pytest.mark.parametrize("format", FORMATS)
def test_a_large_shard_goes_through_a_file_and_comes_out_the_same(tmp_path, monkeypatch, format):
    def write(name):
        episode = lambda index: make_episode(index, 2001, 49)  # noqa: E731
        return write_release(tmp_path / name, 64, format=format, shard_size=64, group_size=1, episode=episode)

    in_memory = write("memory")
    monkeypatch.setattr(spool, "MEMORY_BYTES", 1 << 20)
    tracemalloc.start()
    spilled = write("spilled")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < open_release(spilled).manifest.bytes / 4 and snapshot(spilled) == snapshot(in_memory)


def test_a_temporary_folder_that_cannot_hold_a_shard_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(spool, "MEMORY_BYTES", 2000)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "absent"))
    with pytest.raises(ReleaseError, match=r"cannot hold a shard in .*absent: .* set TMPDIR"):
        write_release(tmp_path / "out", 16)
