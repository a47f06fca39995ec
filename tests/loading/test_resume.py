"""Saving the position, and going on from it."""

import json
import math
from itertools import islice

import pytest
from hypothesis import given
from hypothesis import strategies as st

from loaders import EpisodeLoader, LoaderError, Mix
from tests.loading.memory import MemorySource, indices

SOURCES = {"release": MemorySource(70), "mix": Mix({MemorySource(40): 2, MemorySource(20, seed=1): 1})}


def resumed(state, source, *args, **options):
    loader = EpisodeLoader(source, *args, **options)
    loader.load_state_dict(json.loads(json.dumps(state)))
    return loader


def run_world(source, state, batch_size, world_size, steps=None):
    """Each step's batches on all ranks, and the state after them."""
    loaders = [resumed(state, source, batch_size, rank=rank, world_size=world_size) for rank in range(world_size)]
    taken = list(zip(*(list(islice(loader, steps)) for loader in loaders), strict=True))
    assert all(loader.state_dict() == loaders[0].state_dict() for loader in loaders)
    return taken, loaders[0].state_dict()


@pytest.mark.parametrize("steps", [None, 40])
@pytest.mark.parametrize("source", SOURCES.values(), ids=SOURCES)
def test_stopping_at_any_step_changes_nothing(source, steps):
    loader = EpisodeLoader(source, steps=steps)
    states, batches = zip(*((loader.state_dict(), batch) for batch in loader), strict=True)
    following = indices(loader)
    for done, state in enumerate(states, 1):
        again = resumed(state, source, steps=steps)
        assert indices(again) == indices(batches[done:])
        assert indices(again) == following


@given(st.lists(st.tuples(st.sampled_from([1, 2, 4, 8]), st.integers(1, 3), st.integers(1, 3)), min_size=2, max_size=4))
def test_changing_batch_and_world_size_loses_nothing_and_keeps_one_shape(stages):
    source = MemorySource(301)
    order, seen = indices(EpisodeLoader(source, 1)), []
    state = EpisodeLoader(source).state_dict()
    for number, (batch_size, world_size, steps) in enumerate(stages, 1):
        taken, state = run_world(source, state, batch_size, world_size, None if number == len(stages) else steps)
        batches = [batch for step in taken for batch in step]
        assert all(len(set((batch.index // source.block).tolist())) == 1 for batch in batches)
        assert all(len(batch) == batch_size for batch in batches[1:])
        seen += indices(batches)
    assert seen == order[: len(seen)]
    assert len(order) - len(seen) < batch_size * world_size


@pytest.mark.parametrize(("before", "after"), [((2, 4), (4, 2)), ((3, 4), (12, 1)), ((16, 2), (4, 8))])
def test_an_equal_global_batch_size_gives_the_same_global_batches(before, after):
    source = MemorySource(203)
    start = EpisodeLoader(source).state_dict()
    whole, _ = run_world(source, start, *before)
    _, state = run_world(source, start, *before, steps=3)
    rest, _ = run_world(source, state, *after)
    assert [indices(step) for step in rest] == [indices(step) for step in whole[3:]]


@pytest.mark.parametrize("calls_set_epoch", [True, False])
@pytest.mark.parametrize("steps", [None, 10])
def test_three_resumes_with_one_on_the_boundary_equal_one_run(steps, calls_set_epoch):
    source = MemorySource(40)

    def train(loader, stop_after):
        seen = []
        for epoch in range(loader.epoch, 3):
            if calls_set_epoch:
                loader.set_epoch(epoch)
            for batch in loader:
                seen.append(batch)
                if len(seen) == stop_after:
                    return seen
        return seen

    loader, seen = EpisodeLoader(source, steps=steps), []
    for stop_after in (3, 7, 14, None):
        seen += train(loader, stop_after)
        loader = resumed(loader.state_dict(), source, steps=steps)
    assert indices(seen) == indices(train(EpisodeLoader(source, steps=steps), None))
    assert len(seen) == 30


def test_a_state_saved_between_epochs_resumes_with_a_whole_epoch():
    source = MemorySource(40)
    loader = EpisodeLoader(source)
    list(loader)
    again = resumed(loader.state_dict(), source)
    assert again.epoch == 1
    assert indices(again) == indices(loader) != []


def test_fixed_steps_go_straight_on_when_the_next_epoch_has_another_batch_size():
    source = MemorySource(200)
    loader = EpisodeLoader(source, 4, steps=6)
    seen = indices(islice(loader, 6))
    again = resumed(loader.state_dict(), source, 8, steps=6)
    again.set_epoch(1)
    assert seen + indices(again) == indices(EpisodeLoader(source, steps=18))


@pytest.mark.parametrize("steps", [None, 6])
@pytest.mark.parametrize("taken", [1, 3])
def test_a_pass_left_early_neither_shortens_nor_moves_the_next(steps, taken):
    loader, whole = (EpisodeLoader(MemorySource(40), steps=steps) for _ in range(2))
    for _ in range(2):
        epoch = indices(whole)
        assert indices(islice(loader, taken)) == indices(islice(loader, taken)) == epoch[: 4 * taken]
        assert indices(islice(loader, len(loader))) == epoch


@pytest.mark.parametrize("done", [3, 9])
def test_a_peek_after_a_resume_keeps_the_restored_place(done):
    source = MemorySource(40)
    loader, epoch = EpisodeLoader(source), indices(EpisodeLoader(source))
    list(islice(loader, done))
    again = resumed(loader.state_dict(), source)
    next(iter(again))
    again.set_epoch(0)
    next(iter(again))
    assert indices(again) == epoch[4 * done :]


def test_a_peek_inside_a_loop_changes_neither_the_loop_nor_its_state():
    loader, plain = EpisodeLoader(MemorySource(40)), EpisodeLoader(MemorySource(40))
    for batch, expected in zip(loader, plain, strict=True):
        next(iter(loader))
        assert (indices([batch]), loader.state_dict()) == (indices([expected]), plain.state_dict())


def test_an_endless_loop_is_continued_and_a_finite_one_is_on_request():
    source = MemorySource(40)
    endless, finite, epoch = (
        EpisodeLoader(source, steps=math.inf),
        EpisodeLoader(source),
        indices(EpisodeLoader(source)),
    )
    assert indices(islice(endless, 3)) + indices(islice(endless, 7)) == epoch
    begun = indices(islice(finite, 3))
    finite.load_state_dict(finite.state_dict())
    assert begun + indices(finite) == epoch


def test_a_late_resume_reads_only_what_is_left():
    loader = EpisodeLoader(MemorySource(400))
    done = indices(islice(loader, 93))
    source = MemorySource(400)
    list(resumed(loader.state_dict(), source))
    assert sorted(index for read in source.reads for index in read) == sorted(set(range(400)) - set(done))


def test_moving_the_loader_inside_a_loop_is_not_ignored():
    loader = EpisodeLoader(MemorySource(40))
    with pytest.raises(LoaderError, match="moved during a loop"):
        for _ in loader:
            loader.set_epoch(5)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"releases": ["other"]}, "another release"),
        ({"seed": 1}, "saved with seed 1, but the loader has 0"),
        ({"shuffle": [False]}, "saved with shuffle"),
        ({"order_version": 0}, "saved with order_version"),
        ({"consumed": -4}, "consumed must be a whole number"),
        ({"consumed": 44}, "44 of only 40"),
        ({"model": {}}, "not a loader's state"),
    ],
)
def test_a_state_that_does_not_fit_is_refused_and_changes_nothing(change, message):
    loader = EpisodeLoader(MemorySource(40))
    state = loader.state_dict()
    with pytest.raises(LoaderError, match=message):
        loader.load_state_dict(state | change)
    assert loader.state_dict() == state
