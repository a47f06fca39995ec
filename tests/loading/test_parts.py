"""Slices of a release, and selections by ω."""

import json
import pickle
import shutil
from collections import Counter
from dataclasses import replace
from itertools import islice

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from loaders import EpisodeLoader, Head, LoaderError, Mix, PFNBatches, Select
from loaders.sources import Part
from manifests import open_release
from tests.loading.memory import MemorySource, indices
from tests.support import make_episode, write_release

HYBRIDS = [index for index in range(77) if index * 7 % 11 < 6]


def is_hybrid(omega):
    return omega["family"] == "hybrid"


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    def episode(index):
        omega = json.dumps({"family": "hybrid" if index in HYBRIDS else "tree"})
        return replace(make_episode(index, rows=20 + index // 8, n_support=8 + index // 8), omega_json=omega)

    return open_release(write_release(tmp_path_factory.mktemp("families"), 77, episode=episode))


@pytest.mark.parametrize("wanted", [np.s_[16:48], np.s_[5:70], np.s_[-20:], np.s_[3::4]])
def test_a_slice_gives_its_episodes_and_is_a_source(release, wanted):
    expected = list(range(77))[wanted]
    assert [episode.index for episode in release[wanted]] == expected
    assert [release[wanted][-1].index, release[wanted][1:][0].index] == [expected[-1], expected[1]]
    assert indices(EpisodeLoader(release[wanted], 1, shuffle=False)) == expected
    assert sorted(indices(EpisodeLoader(release[wanted], 1))) == expected


def test_a_selection_holds_what_meets_the_condition_and_reads_no_table_to_find_it(release, tmp_path):
    without_tables = shutil.copytree(release.uri, tmp_path / "copy", ignore=shutil.ignore_patterns("*.parquet"))
    assert Select(without_tables, is_hybrid).indices.tolist() == HYBRIDS
    selection = pickle.loads(pickle.dumps(Select(release[20:], lambda omega: is_hybrid(omega))))
    batches = list(EpisodeLoader(selection, 1))
    assert sorted(indices(batches)) == [index for index in HYBRIDS if index >= 20]
    assert all(np.array_equal(batch.x[0], release[int(batch.index)].x) for batch in batches)


@given(st.sets(st.integers(0, 150), min_size=16), st.sampled_from([1, 2, 4, 8]), st.sampled_from([8, 24]))
def test_a_part_has_as_many_batches_of_one_shape_as_can_be_and_never_a_wrong_split(chosen, size, block):
    whole = MemorySource(151, block=block, shard_size=2 * block)
    part = Part(whole, np.array(sorted(chosen)))
    batches = list(EpisodeLoader(part, size))
    assert len(set(indices(batches)) & chosen) == len(chosen) // size * size
    uniform = [len(set((batch.index // block).tolist())) == 1 for batch in batches]
    assert sum(uniform) >= sum(count // size for count in Counter(index // block for index in chosen).values())
    assert part.block % size or all(uniform)
    for batch in batches:
        sizes = {(len(episode.x), episode.n_support) for episode in map(whole.episode, batch.index.tolist())}
        if len(sizes) == 1:
            assert batch.split == sizes.pop()[1]
        else:
            with pytest.raises(LoaderError, match="block=N"):
                _ = batch.split


@pytest.mark.parametrize("shuffle", [True, False])
def test_with_a_block_every_batch_has_one_split_and_adapters_take_the_selection(release, shuffle):
    selection = Select(release, is_hybrid, block=4)
    per_block = Counter(index // 8 for index in HYBRIDS)
    assert len(selection) == sum(count // 4 * 4 for count in per_block.values())
    batches = EpisodeLoader(selection, 4, shuffle=shuffle, steps=30)
    assert all((batch.index // 8 + 8 == batch.split).all() for batch in batches)
    assert len(list(PFNBatches(batches))) == 30
    with pytest.raises(LoaderError, match="these sizes work: 1"):
        PFNBatches(EpisodeLoader(Select(release, is_hybrid)))


def test_a_part_of_a_curriculum_keeps_its_share_of_the_ramp_in_order():
    order = indices(EpisodeLoader(Part(MemorySource(200, ramp=40), np.arange(3, 200, 3)), 1))
    assert order[:13] == list(range(3, 40, 3)) and order != sorted(order)


def test_a_state_resumes_on_its_own_part_and_is_refused_by_any_other(release):
    parts = [
        lambda: Select(release, is_hybrid),
        lambda: Select(release, lambda omega: not is_hybrid(omega)),
        lambda: Select(release, is_hybrid, block=4),
        lambda: release[5:45],
        lambda: release[8:48],
        lambda: release,
    ]
    for own in parts:
        loader = EpisodeLoader(own(), 2, rank=1, world_size=2, steps=25)
        loop = iter(loader)
        list(islice(loop, 3))
        for other in parts:
            again = EpisodeLoader(other(), 2, rank=1, world_size=2, steps=25)
            if other is not own:
                with pytest.raises(LoaderError, match="another release, release version or selection"):
                    again.load_state_dict(loader.state_dict())
                continue
            again.load_state_dict(loader.state_dict())
            assert indices(again) == indices(loop)


def test_parts_of_one_release_mix_unless_they_overlap(release):
    hybrids, trees = Select(release, is_hybrid), Select(release, lambda omega: not is_hybrid(omega))
    for first, second in [(release[:40], release[40:]), (Head(release, 8), release[8:]), (hybrids, trees)]:
        assert {int(batch.source[0]) for batch in EpisodeLoader(Mix({first: 1, second: 1}), 1)} == {0, 1}
    overlapping = [(release[:41], release[40:]), (Head(release, 8), Head(release, 16)), (hybrids, release[:8])]
    for first, second in [*overlapping, (hybrids, Select(release, is_hybrid, block=4))]:
        with pytest.raises(LoaderError, match="share latent tasks"):
            Mix({first: 1, second: 1})


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda release: release[9:9], "holds no episodes"),
        (lambda release: release[::-1], "runs backwards"),
        (lambda release: Select(release, lambda omega: False), "holds no episodes"),
        (lambda release: Select(release, lambda omega: omega["shift"]), "episode 0 has no key 'shift'"),
        (lambda release: Select(release, "hybrid"), "where is a function"),
        (lambda release: Select(release, block=3), "these work: 1, 2, 4, 8"),
        (lambda release: Select(release, is_hybrid, block=8), "lower block"),
        (lambda release: Select(MemorySource(8), is_hybrid), "no stored ω"),
    ],
)
def test_a_part_that_means_nothing_is_refused(release, make, message):
    with pytest.raises(LoaderError, match=message):
        EpisodeLoader(make(release))
