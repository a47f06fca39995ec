"""Which episodes come, in what order, on which rank."""

import math
import tracemalloc
from collections import Counter
from dataclasses import replace
from itertools import islice, pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from loaders import EpisodeLoader, Head, LoaderError, Mix
from loaders.order import WINDOW_SHARDS, permuted
from manifests.release import ENDLESS
from tests.loading.memory import MemorySource, indices

sources = st.builds(
    lambda n, block, blocks, group: MemorySource(n, block, block * blocks, min(group, block)),
    st.integers(48, 200),
    st.sampled_from([1, 2, 6, 7, 8, 12, 64]),
    st.integers(1, 3),
    st.sampled_from([1, 3, 4]),
)


def ranks(source, batch_size, world_size, **options):
    return [EpisodeLoader(source, batch_size, rank=r, world_size=world_size, **options) for r in range(world_size)]


@given(st.integers(1, 300), st.text(max_size=5))
def test_permuted_is_a_permutation(size, key):
    assert sorted(permuted(item, size, key) for item in range(size)) == list(range(size))


def test_every_item_is_about_equally_likely_to_come_first():
    counts = Counter(permuted(0, 10, str(key)) for key in range(5000))
    assert all(400 < counts[item] < 600 for item in range(10))


def test_the_order_that_saved_states_rely_on_has_not_changed():
    loader = EpisodeLoader(MemorySource(300), seed=1, steps=8)
    assert (loader.state_dict()["order_version"], indices(loader)[::4]) == (1, [232, 236, 252, 248, 188, 184, 228, 224])


@pytest.mark.parametrize(("n", "starts"), [(20_000, [1384, 60, 7476, 1380]), (10**6, [15272, 960884, 368412, 194116])])
def test_the_order_of_a_release_whose_shards_grow_has_not_changed(n, starts):
    source = MemorySource(n)
    source.shards_grow = True
    assert indices(EpisodeLoader(source, seed=1, steps=8))[::8] == starts


@given(sources, st.integers(1, 12), st.integers(1, 4), st.integers(0, 3))
def test_ranks_split_one_order_whatever_the_batch_and_world_size(source, batch_size, world_size, seed):
    order = indices(EpisodeLoader(source, 1, seed))
    assert sorted(order) == list(range(len(source)))
    loaders = ranks(source, batch_size, world_size, seed=seed)
    runs = [list(loader) for loader in loaders]
    assert {len(run) for run in runs} == {len(loader) for loader in loaders} == {len(runs[0])}
    taken = indices(batch for step in zip(*runs, strict=True) for batch in step)
    assert taken == order[: len(taken)]
    assert len(order) - len(taken) < batch_size * world_size


@given(sources, st.integers(1, 3), st.data())
def test_a_size_that_divides_the_block_never_leaves_a_block_even_when_cycling(source, world_size, data):
    batch_size = data.draw(st.sampled_from([size for size in range(1, 17) if source.block % size == 0]))
    loader = ranks(source, batch_size, world_size, steps=3 * len(source) // batch_size // world_size)[-1]
    for batch in loader:
        assert len(batch) == batch_size
        assert len(set((batch.index // source.block).tolist())) == 1


def test_the_order_changes_with_seed_and_epoch_and_nothing_else():
    source = MemorySource(200)
    loader = EpisodeLoader(source)
    first, second = indices(loader), indices(loader)
    assert len({tuple(order) for order in (first, second, indices(EpisodeLoader(source, seed=1)), range(200))}) == 4
    for epoch, order in [(1, second), (0, first), (0, first)]:
        loader.set_epoch(epoch)
        assert indices(loader) == order


def test_a_release_smaller_than_its_block_is_still_shuffled():
    assert indices(EpisodeLoader(MemorySource(100, block=4096, shard_size=4096))) != list(range(100))


def test_shuffling_mixes_the_shards_of_one_window_at_a_time():
    shards = [index // 32 for index in indices(EpisodeLoader(MemorySource(32 * 40, shard_size=32), 8))]
    window = shards[: 32 * WINDOW_SHARDS]
    assert len(set(window)) == WINDOW_SHARDS
    assert set(window) != set(range(WINDOW_SHARDS))
    assert sum(a != b for a, b in pairwise(window)) > 2 * WINDOW_SHARDS


@given(sources, st.integers(1, 200), st.sampled_from([1, 2]))
def test_a_ramp_comes_in_order_once_and_every_pass_is_whole(source, ramp, batch_size):
    source.ramp = min(ramp, len(source))
    loader = EpisodeLoader(source, 1)
    first, second = indices(loader), indices(loader)
    assert first[: source.ramp] == list(range(source.ramp))
    assert sorted(first) == sorted(second) == list(range(len(source)))
    assert second == indices(EpisodeLoader(replace(source, ramp=0), 1, steps=2 * len(source)))[len(source) :]
    if source.block % batch_size == 0:
        assert all(len(set((batch.index // source.block).tolist())) == 1 for batch in EpisodeLoader(source, batch_size))


def test_what_follows_a_ramp_is_shuffled_and_either_order_can_be_asked_for():
    curriculum = MemorySource(200, ramp=20)
    assert indices(EpisodeLoader(curriculum))[24:] != list(range(24, 200))
    assert indices(EpisodeLoader(curriculum, shuffle=True))[:20] != list(range(20))
    assert indices(EpisodeLoader(curriculum, shuffle=False, steps=100)) == list(range(200)) * 2


def test_an_endless_stream_never_repeats_whether_a_loop_is_left_or_an_epoch_is_set():
    loader, seen = EpisodeLoader(MemorySource(ENDLESS, ramp=ENDLESS)), []
    assert indices(islice(loader, 2)) + indices(islice(loader, 2)) == list(range(16))
    for epoch in range(3):
        loader.set_epoch(epoch)
        seen += indices(islice(loader, 4))
    assert len(set(seen)) == 48


def test_fixed_and_endless_steps_run_through_the_same_cycles():
    source = MemorySource(42)
    plain, fixed = EpisodeLoader(source), EpisodeLoader(source, steps=15)
    expected = indices(plain) + indices(plain) + indices(plain)
    assert len(fixed) == 15
    assert indices(fixed) + indices(fixed) == expected
    assert indices(islice(EpisodeLoader(source, steps=math.inf), 30)) == expected
    fixed.set_epoch(1)
    assert indices(fixed) == expected[60:]


def test_a_head_loads_like_a_release_of_that_size():
    assert indices(EpisodeLoader(Head(MemorySource(500), 100))) == indices(EpisodeLoader(MemorySource(100)))
    with pytest.raises(LoaderError, match="has 500 episodes, not 501"):
        Head(MemorySource(500), 501)


@pytest.mark.parametrize(("batch_size", "world_size"), [(4, 1), (4, 8), (8, 3), (32, 4), (1, 1), (2, 1)])
def test_ranks_together_fetch_each_group_once(batch_size, world_size):
    source = MemorySource(768, block=32, shard_size=64)
    for loader in ranks(source, batch_size, world_size):
        list(loader)
    fetched = [group for read in source.reads for group in {index // 4 for index in read}]
    assert sorted(fetched) == list(range(768 // 4))


def test_the_end_of_a_huge_release_is_reached_without_walking_there():
    source = MemorySource(35 * 10**12, block=32, shard_size=256)
    tracemalloc.start()
    loader = EpisodeLoader(source)
    loader.load_state_dict(loader.state_dict() | {"consumed": len(source) - 64})
    assert len(set(indices(loader))) == 64
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1 << 20


def test_a_mix_follows_its_weights_and_says_where_each_episode_came_from():
    parts = [MemorySource(100, seed=1), MemorySource(40, block=4, seed=2), MemorySource(64, seed=3, ramp=64)]
    batches = list(EpisodeLoader(Mix(dict(zip(parts, [0.6, 0.3, 0.1], strict=True))), steps=200))
    for number, (part, expected) in enumerate(zip(parts, [120, 60, 20], strict=True)):
        own = [batch for batch in batches if batch.source.tolist() == [number] * 4]
        assert len(own) == expected
        assert all(batch.split == part.episode(int(batch.index[0])).n_support for batch in own)
        assert sorted(indices(own)[: len(part)]) == list(range(len(part)))
    assert indices(own)[:64] == list(range(64))


def test_releases_that_share_a_seed_mix_only_on_request():
    twins = {MemorySource(32, uri="a"): 1, MemorySource(32, uri="b"): 1}
    with pytest.raises(LoaderError, match="a and b both have seed 0"):
        Mix(twins)
    assert len(indices(EpisodeLoader(Mix(twins, allow_shared_seed=True)))) == 64


def test_one_seed_under_two_generators_shares_no_tasks():
    assert len(EpisodeLoader(Mix({MemorySource(32): 1, MemorySource(32, generator="tabicl-v2"): 1}))) == 16


def test_torchrun_without_a_process_group_still_splits_the_episodes(monkeypatch):
    source = MemorySource(64)
    expected = [indices(loader) for loader in ranks(source, 4, 2)]
    monkeypatch.setenv("WORLD_SIZE", "2")
    for rank in range(2):
        monkeypatch.setenv("RANK", str(rank))
        assert indices(EpisodeLoader(source)) == expected[rank]
    assert len(indices(EpisodeLoader(source, rank=0, world_size=1))) == 64
    monkeypatch.setenv("RANK", "first")
    with pytest.raises(LoaderError, match="RANK and WORLD_SIZE must be whole numbers"):
        EpisodeLoader(source)


@pytest.mark.parametrize("weight", [0, -1, math.nan, math.inf, "1"])
def test_a_mix_refuses_a_weight_that_means_nothing(weight):
    with pytest.raises(LoaderError, match="finite number above 0"):
        Mix({MemorySource(32): weight})


def test_a_mix_refuses_a_release_too_small_for_one_turn():
    with pytest.raises(LoaderError, match="tiny has 5 episodes"):
        EpisodeLoader(Mix({MemorySource(32): 1, MemorySource(5, seed=1, uri="tiny"): 1}))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"batch_size": 0}, "batch_size must be"),
        ({"batch_size": 2.5}, "batch_size must be"),
        ({"steps": 0}, "steps must be"),
        ({"num_workers": -1}, "num_workers must be"),
        ({"rank": 1}, "both rank and world_size"),
        ({"rank": 2, "world_size": 2}, "rank 2 does not exist"),
        ({"rank": 0, "world_size": 9}, "32 episodes are fewer than one global batch"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises(LoaderError, match=message):
        EpisodeLoader(MemorySource(32), **options)
