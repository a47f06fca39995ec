"""One row count in a step, and stages in turn. `test_lightning.py` and `test_training.py` have both in real runs."""

import json
from itertools import islice

import pytest
from hypothesis import given
from hypothesis import strategies as st

import factory
from factory.build.driver import build_release
from factory.recipes import load_recipe
from loaders import LoaderError, Mix, NumpyLoader, Select, Stages
from manifests import open_release
from manifests.release import ENDLESS
from tests.loading.memory import MemorySource, RowBlocks

SMALL_STAGE_2 = ["shape=stage2", "shape.rows=20:90", "shape.features=1:4"]


def steps_of(source, batch_size, world_size, count=None, state=None, **options):
    """Each step's batches, one per rank."""
    loaders = [NumpyLoader(source, batch_size, rank=at, world_size=world_size, **options) for at in range(world_size)]
    for loader in loaders if state else ():
        loader.load_state_dict(json.loads(json.dumps(state)))
    return list(islice(zip(*loaders, strict=True), count))


def each(field, step):
    return [value for batch in step for value in getattr(batch, field).tolist()]


def names(steps):
    return [list(zip(each("source", step), each("index", step), strict=True)) for step in steps]


def state_after(count, source, batch_size, **options):
    loader = NumpyLoader(source, batch_size, **options)
    list(islice(loader, count))
    return loader.state_dict()


@pytest.fixture(scope="module")
def stage_2(tmp_path_factory):
    recipe = load_recipe("g1a", SMALL_STAGE_2)
    return open_release(build_release(recipe, 330, tmp_path_factory.mktemp("stage2"), workers=1).uri)


@pytest.mark.parametrize("world_size", [1, 4, 64])
def test_a_shuffled_stage_gives_all_ranks_one_row_count_and_tables_their_own_split_and_width(stage_2, world_size):
    steps = steps_of(stage_2, 64 // world_size, world_size)
    assert [len(set(each("n_rows", step))) for step in steps] == [1] * 5
    assert len({each("n_rows", step)[0] for step in steps}) > 2
    assert all(len(set(each("n_features", step))) == 4 for step in steps)
    assert any(len(set(each("n_support", step))) > 1 for step in steps)
    seen = [index for step in steps for index in each("index", step)]
    assert sorted(seen) == list(range(320)) and [index // 64 for index in seen[::64]] != list(range(5))


def test_a_live_stage_does_too_and_resumes_at_another_world_size():
    live = factory.stream("g1a", settings=SMALL_STAGE_2, workers=1)
    steps = steps_of(live, 32, 2, steps=3)
    assert [len(set(each("n_rows", step))) for step in steps] == [1] * 3
    assert names(steps_of(live, 16, 4, state=state_after(1, live, 64, steps=3), steps=3)) == names(steps[1:])
    live.close()


@given(
    block=st.sampled_from([1, 2, 4]),
    sizes=st.sampled_from([(1, 3), (2, 3), (4, 3), (3, 2), (12, 1), (2, 2)]),
    n=st.integers(24, 130),
    shard_size=st.sampled_from([4, 12, 20, 48]),
    ramp=st.integers(0, 24),
    mixed=st.booleans(),
)
def test_any_global_batch_that_divides_the_row_block_has_one_row_count(block, sizes, n, shard_size, ramp, mixed):
    source = RowBlocks(n, block, shard_size, group_size=1, ramp=ramp)
    data = Mix({source: 2, RowBlocks(n, 2, group_size=2, seed=1, row_block=24): 1}) if mixed else source
    assert all(len(set(each("n_rows", step))) == 1 for step in steps_of(data, *sizes, steps=25))
    seen = [name for step in names(steps_of(source, *sizes)) for name in step]
    assert len(set(seen)) == len(seen) == n - n % (sizes[0] * sizes[1])


def test_a_global_batch_that_cannot_have_one_row_count_is_refused_unless_that_is_waived(stage_2):
    with pytest.raises(LoaderError, match=r"world size 3.*1, 2, 4, 8, 16, 32, 64\. .*shape\.row_block=48"):
        steps_of(stage_2, 16, 3)
    assert len(steps_of(stage_2, 16, 3, same_rows=False)) == 6
    for part in (stage_2[8:], Select(stage_2[::2])):
        with pytest.raises(LoaderError, match="Slice at a multiple of the row block"):
            NumpyLoader(part, 64)
    assert all(len(set(batch.n_rows)) == 1 for batch in [*NumpyLoader(stage_2[64:], 64), *NumpyLoader(stage_2[8:], 8)])
    with pytest.raises(LoaderError, match=r"global batch of 1, 2, 4, 8\."):
        NumpyLoader(MemorySource(64), 16, same_rows=True)


def test_any_global_batch_fits_a_stage_whose_rows_are_fixed():
    assert len(NumpyLoader(factory.stream("g1a", 480, settings=["shape=stage1"]), 16, rank=0, world_size=3)) == 10


def test_a_resume_between_row_blocks_is_refused_only_at_a_size_that_would_straddle_them():
    source = RowBlocks(96, 1, group_size=1)
    state = state_after(3, source, 2)
    with pytest.raises(LoaderError, match="resume at a global batch that divides 6"):
        steps_of(source, 2, 2, state=state)
    assert all(len(set(each("n_rows", step))) == 1 for step in steps_of(source, 2, 3, state=state))


def three_stages():
    short = Mix({RowBlocks(24, 1, group_size=1, seed=1): 1, RowBlocks(12, 2, group_size=2, seed=2): 1})
    return {MemorySource(15): 3, short: 8, MemorySource(ENDLESS, seed=3, ramp=ENDLESS): 2}


def test_each_stage_gives_what_a_loader_of_its_own_would_and_the_next_epoch_goes_on():
    staged = NumpyLoader(Stages(three_stages()), 6, seed=5)
    own = [NumpyLoader(source, 6, seed=5, steps=steps) for source, steps in three_stages().items()]
    assert len(staged) == 13
    for _ in range(2):
        expected = [
            ((batch.source + first).tolist(), batch.index.tolist())
            for first, loader in zip((0, 1, 3), own, strict=True)
            for batch in loader
        ]
        assert [(batch.source.tolist(), batch.index.tolist()) for batch in staged] == expected


@pytest.mark.parametrize("done", range(1, 14))
def test_stages_resume_after_any_step_at_any_world_size(done):
    stages = Stages(three_stages())
    whole, state = names(steps_of(stages, 3, 2)), state_after(done, stages, 6)
    assert names(steps_of(stages, 2, 3, state=state)) == whole[done:]


def test_stages_take_the_world_size_that_is_set_after_the_state_is_loaded(monkeypatch):
    stages = Stages(three_stages())
    fresh, resumed = NumpyLoader(stages, 3), NumpyLoader(stages, 3, num_workers=1)
    resumed.load_state_dict(state_after(4, stages, 6))
    monkeypatch.setenv("RANK", "1")
    monkeypatch.setenv("WORLD_SIZE", "2")
    expected = names([step[1:] for step in steps_of(stages, 3, 2)])
    assert names(zip(fresh)) == expected and names(zip(resumed)) == expected[4:]
    resumed.close()


def test_a_state_of_other_stages_or_another_global_batch_is_refused():
    first, second = MemorySource(32), MemorySource(32, seed=1)
    stages = Stages({first: 3, second: 2})
    state = state_after(2, stages, 4)
    for source, batch_size, cause in [
        (stages, 8, "global batch of 4, not 8"),
        (Stages({first: 4, second: 2}), 4, r"stage_steps \[3, 2\]"),
        (Stages({second: 3, first: 2}), 4, "another release"),
        (Mix({first: 1, second: 1}), 4, "has stages, and the other has none"),
    ]:
        with pytest.raises(LoaderError, match=cause):
            steps_of(source, batch_size, 1, state=state)


@pytest.mark.parametrize(
    ("steps", "cause"),
    [
        ([MemorySource(8)], "takes a mapping"),
        ({MemorySource(8): 0.5}, "the steps of stage 1"),
        ({MemorySource(8): 1, MemorySource(16): 1}, "share latent tasks"),
        ({MemorySource(8): 1, MemorySource(4, seed=1): 1}, "4 episodes are fewer than one global batch"),
        ({MemorySource(8): 1, RowBlocks(24, 4, seed=1): 1}, "cannot have one row count"),
    ],
)
def test_a_later_stage_that_cannot_work_is_refused_before_the_first_step(steps, cause):
    with pytest.raises(LoaderError, match=cause):
        NumpyLoader(Stages(steps), 8)


def test_micro_batches_are_the_blocks_without_padding():
    source = MemorySource(24, block=4)
    (batch,) = NumpyLoader(source, 24)
    for part in batch.micro_batches(4):
        episodes = [source.episode(index) for index in part.index]
        assert part.x.tolist() == [episode.x.tolist() for episode in episodes] and part.split == episodes[0].n_support
        assert part.feature_mask.all() and part.y.shape == part.missing.shape[:2] and part.column_types.min() >= 0
    assert [len(part) for part in batch.micro_batches(10)] == [10, 10, 4]
