"""The reading threads, and what they hold on to."""

import gc
import math
import pickle
import resource
import threading
import tracemalloc
from concurrent.futures import ProcessPoolExecutor
from itertools import islice

import psutil
import pytest
import torch
from torch.utils.data import DataLoader

from loaders import EpisodeLoader, LoaderError, Mix, NumpyLoader, reading
from loaders.sources import REMOTE_READS, episode_bytes
from manifests import open_release
from tests.loading.memory import MemorySource, Wrapped, indices
from tests.support import make_episode, write_release

forking = pytest.mark.parametrize("start_method", ["fork"], indirect=True)


def readers():
    return {thread for thread in threading.enumerate() if thread.name.startswith("episode-reader")}


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """Tables large enough for several threads to read them."""
    return write_release(tmp_path_factory.mktemp("large"), 37, rows=(900, 999), features=80, group_size=1)


@pytest.mark.parametrize("workers", [1, 3])
def test_workers_change_neither_the_batches_nor_the_length_in_any_epoch(large, workers):
    loader, alone = EpisodeLoader(large, num_workers=workers), EpisodeLoader(large)
    for _ in range(2):
        batches = [batch.tensors() for batch in loader]
        torch.testing.assert_close(batches, [batch.tensors() for batch in alone], rtol=0, atol=0)
        assert len(batches) == len(loader) == 9


def test_workers_read_large_tables_side_by_side_and_small_ones_on_one_thread(large, uneven, monkeypatch):
    monkeypatch.setattr(reading, "_usable_cpus", lambda: 4)
    together, met = threading.Barrier(2, timeout=30), set()

    def meet(*_):
        if threading.get_ident() not in met:
            met.add(threading.get_ident())
            together.wait()

    before = psutil.Process().children()
    assert len(list(EpisodeLoader(large, num_workers=2).batches(meet))) == 9 and len(met) == 2
    assert psutil.Process().children() == before
    threads = set()
    list(EpisodeLoader(uneven, num_workers=2, steps=200).batches(lambda *_: threads.add(threading.get_ident())))
    assert len(threads) == 1


@pytest.mark.timeout(120)
@pytest.mark.parametrize("start_method", ["fork", "spawn"], indirect=True)
def test_another_process_reads_every_kind_of_release_after_its_parent_has(tmp_path, s3, start_method):
    places = [(tmp_path / "a", "parquet"), (tmp_path / "b", "zarr"), (s3.new_uri(), "parquet"), (s3.new_uri(), "zarr")]
    mix = Mix({write_release(at, 16, format=format, seed=seed): 1 for seed, (at, format) in enumerate(places)})
    loader = NumpyLoader(mix)
    in_parent = [(batch.source.tolist(), batch.x.tolist()) for batch in loader]
    assert {sources[0] for sources, _ in in_parent} == {0, 1, 2, 3}
    loader.set_epoch(0)
    with ProcessPoolExecutor(1) as child:
        assert [(batch.source.tolist(), batch.x.tolist()) for batch in child.submit(list, loader).result()] == in_parent


def test_four_ranks_of_two_workers_resume_as_two_ranks_of_three(large):
    def steps(state, batch_size, world_size, workers, count=None):
        runs = []
        for rank in range(world_size):
            loader = EpisodeLoader(large, batch_size, num_workers=workers, rank=rank, world_size=world_size)
            loader.load_state_dict(state)
            runs.append(list(islice(loader, count)))
            loader.close()
        return [indices(step) for step in zip(*runs, strict=True)], loader.state_dict()

    first, state = steps(EpisodeLoader(large).state_dict(), 2, 4, 2, count=2)
    rest, _ = steps(state, 4, 2, 3)
    assert first + rest == [batch.index.tolist() for batch in EpisodeLoader(large, 8)]


def test_a_loader_pickles_with_its_place_and_its_threads_end_with_their_loop(large):
    before, loader = readers(), EpisodeLoader(large, num_workers=2)
    loop = iter(loader)
    list(islice(loop, 3))
    threads = readers() - before
    del loop
    for thread in threads:
        thread.join(30)
    assert threads and not threads & readers()
    assert indices(pickle.loads(pickle.dumps(loader))) == indices(loader)


@forking
@pytest.mark.parametrize("workers", [1, 2])
def test_a_dataloader_worker_is_refused_since_its_copy_would_repeat_episodes_or_epochs(start_method, workers):
    wrapped = Wrapped(EpisodeLoader(MemorySource(40)))
    with pytest.raises(LoaderError, match="loop over the loader itself"):
        list(DataLoader(wrapped, batch_size=None, num_workers=workers))
    in_process, plain = DataLoader(wrapped, batch_size=None), EpisodeLoader(MemorySource(40))
    assert [indices(in_process), indices(in_process)] == [indices(plain), indices(plain)]


def test_remote_reads_overlap():
    class Distant(MemorySource):
        together = threading.Barrier(8, timeout=30)

        def read(self, start, stop):
            if start < 32 * 8:
                self.together.wait()
            return super().read(start, stop)

    assert indices(EpisodeLoader(Distant(320, block=32, remote=True), shuffle=False)) == list(range(320))


@pytest.mark.parametrize(("budget", "jobs"), [(reading.BYTES_AHEAD, 2 * REMOTE_READS + 1), (1, REMOTE_READS // 2 + 1)])
def test_reading_ahead_is_bounded_by_jobs_and_by_bytes(monkeypatch, budget, jobs):
    monkeypatch.setattr(reading, "BYTES_AHEAD", budget)
    source, before = MemorySource(10**6, remote=True), set(threading.enumerate())
    next(iter(EpisodeLoader(source, steps=math.inf)))
    for thread in set(threading.enumerate()) - before:
        thread.join()
    assert sum(map(len, source.reads)) <= jobs * reading.JOB_GROUPS * source.group_size


def test_large_tables_are_read_a_batch_at_a_time():
    source = MemorySource(32, group_size=1)
    list(EpisodeLoader(source, 2, shuffle=False))
    assert set(map(len, source.reads)) == {2}


def test_kept_batches_and_reopenings_hold_no_descriptors(tmp_path):
    write_release(tmp_path, 400, block=4, shard_size=4)
    gc.collect()
    limits, held, kept = resource.getrlimit(resource.RLIMIT_NOFILE), psutil.Process().num_fds(), []
    resource.setrlimit(resource.RLIMIT_NOFILE, (held + 32, limits[1]))
    try:
        for _ in range(4):
            kept += EpisodeLoader(tmp_path)
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    assert psutil.Process().num_fds() <= held
    assert sorted(indices(kept)) == sorted([*range(400)] * 4)


def test_memory_does_not_grow_with_the_shards_read(tmp_path, monkeypatch):
    monkeypatch.setattr("manifests.release.OPEN_EPISODES", 256)  # a bound that a small release can pass
    release = open_release(write_release(tmp_path, 1200, block=4, shard_size=4))
    tracemalloc.start()
    loader, held = EpisodeLoader(release, steps=100), []
    for _ in range(3):
        sum(1 for _ in loader)
        gc.collect()
        held.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert held[2] < 1.6 * held[0]  # the order's bounded caches are still filling. Keeping every shard gives over 2


def test_the_size_of_episodes_is_not_judged_by_a_first_shard_of_small_ones(tmp_path):
    write_release(tmp_path, 32, shard_size=8, episode=lambda index: make_episode(index, 24 if index < 8 else 2400))
    assert episode_bytes(open_release(tmp_path)) > 20_000
