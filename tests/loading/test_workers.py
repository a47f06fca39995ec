"""Threads and worker processes, and what they hold on to."""

import gc
import math
import multiprocessing
import pickle
import resource
import subprocess
import sys
import threading
import tracemalloc
from itertools import islice

import psutil
import pytest
from torch.utils.data import DataLoader

from loaders import EpisodeLoader, LoaderError, Mix, reading
from loaders.sources import REMOTE_READS
from manifests import open_release
from tests.loading.memory import MemorySource, Wrapped, indices
from tests.support import write_release

forking = pytest.mark.parametrize("start_method", ["fork"], indirect=True)


def new_children(before):
    return [child for child in psutil.Process().children() if child not in before]


@forking
@pytest.mark.parametrize("workers", [1, 3])
def test_workers_change_neither_the_order_nor_the_length_in_any_epoch(uneven, start_method, workers):
    loader, alone = EpisodeLoader(uneven, num_workers=workers), EpisodeLoader(uneven)
    for _ in range(2):
        batches = list(loader)
        assert indices(batches) == indices(alone)
        assert len(batches) == len(loader) == 19


@pytest.mark.timeout(120)
@pytest.mark.parametrize("start_method", ["fork", "spawn", "forkserver"], indirect=True)
def test_workers_read_every_kind_of_release_after_the_parent_has(tmp_path, s3, start_method):
    places = [(tmp_path / "a", "parquet"), (tmp_path / "b", "zarr"), (s3.new_uri(), "parquet"), (s3.new_uri(), "zarr")]
    mix = Mix({write_release(at, 16, format=format, seed=seed): 1 for seed, (at, format) in enumerate(places)})
    in_parent = [(batch.source.tolist(), batch.x.tolist()) for batch in EpisodeLoader(mix)]
    assert {sources[0] for sources, _ in in_parent} == {0, 1, 2, 3}
    assert [(batch.source.tolist(), batch.x.tolist()) for batch in EpisodeLoader(mix, num_workers=1)] == in_parent


@forking
def test_four_ranks_of_two_workers_resume_as_two_ranks_of_three(uneven, start_method):
    def steps(state, batch_size, world_size, workers, count=None):
        runs = []
        for rank in range(world_size):
            loader = EpisodeLoader(uneven, batch_size, num_workers=workers, rank=rank, world_size=world_size)
            loader.load_state_dict(state)
            runs.append(list(islice(loader, count)))
            loader.close()
        return [indices(step) for step in zip(*runs, strict=True)], loader.state_dict()

    first, state = steps(EpisodeLoader(uneven).state_dict(), 2, 4, 2, count=3)
    rest, _ = steps(state, 4, 2, 3)
    assert first + rest == [batch.index.tolist() for batch in EpisodeLoader(uneven, 8)]


@forking
def test_a_loader_pickles_with_its_place_and_its_workers_end_with_it(uneven, start_method):
    before = psutil.Process().children()
    loader = EpisodeLoader(uneven, num_workers=2)
    list(islice(loader, 3))
    workers = new_children(before)
    assert indices(pickle.loads(pickle.dumps(loader))) == indices(loader)
    del loader
    gc.collect()
    assert len(workers) == 2 and not psutil.wait_procs(workers, timeout=30)[1]


@forking
def test_a_forked_copy_of_a_loader_starts_its_own_workers(uneven, start_method):
    loader, expected = EpisodeLoader(uneven, num_workers=1), indices(EpisodeLoader(uneven))
    next(iter(loader))

    def finish():
        assert indices(loader) == expected
        loader.close()

    child = multiprocessing.Process(target=finish)
    child.start()
    child.join(60)
    child.kill()
    assert child.exitcode == 0
    finish()


@forking
def test_a_killed_worker_is_reported_and_the_next_loop_loses_nothing(start_method):
    before, source = psutil.Process().children(), MemorySource(400)
    loader, batches = EpisodeLoader(source, num_workers=1), []
    with pytest.raises(LoaderError, match="worker died"):
        for batch in loader:
            batches.append(batch)
            if len(batches) == 1:
                new_children(before)[0].kill()
    assert indices(batches) + indices(loader) == indices(EpisodeLoader(source))


@forking
def test_a_killed_job_leaves_no_workers_and_disturbs_no_other_loader(uneven, start_method):
    script = (
        "import sys, multiprocessing, loaders; multiprocessing.set_start_method('fork')\n"
        "for batch in loaders.EpisodeLoader(sys.argv[1], num_workers=2): print(flush=True); input()"
    )
    ours, expected = EpisodeLoader(uneven, num_workers=1), indices(EpisodeLoader(uneven))
    with subprocess.Popen([sys.executable, "-c", script, uneven], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as job:
        job.stdout.readline()
        loop = iter(ours)
        begun = indices(islice(loop, 2))
        assert len(psutil.Process(job.pid).children()) == 2
        job.kill()
        assert job.stdout.read() == b""  # the pipe closes only when its workers have ended too
    assert begun + indices(loop) == indices(EpisodeLoader(uneven, num_workers=1)) == expected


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


@forking
@pytest.mark.parametrize("workers", [0, 1])
def test_kept_batches_and_reopenings_hold_no_descriptors(tmp_path, start_method, workers):
    write_release(tmp_path, 400, block=4, shard_size=4)
    gc.collect()
    limits, held, kept = resource.getrlimit(resource.RLIMIT_NOFILE), psutil.Process().num_fds(), []
    resource.setrlimit(resource.RLIMIT_NOFILE, (held + 32, limits[1]))
    try:
        for _ in range(4):
            loader = EpisodeLoader(tmp_path, num_workers=workers)
            kept += loader
            loader.close()
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    assert psutil.Process().num_fds() <= held
    assert sorted(indices(kept)) == sorted([*range(400)] * 4)


def test_memory_does_not_grow_with_the_shards_read(tmp_path):
    release = open_release(write_release(tmp_path, 1200, block=4, shard_size=4))
    tracemalloc.start()
    loader, held = EpisodeLoader(release, steps=100), []
    for _ in range(3):
        sum(1 for _ in loader)
        gc.collect()
        held.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert held[2] < 1.25 * held[0]
