"""Reads and stacks batches ahead of the trainer, on background threads."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import chain, groupby, islice
from typing import TypeAlias, TypeVar

from loaders.batch import Arrays
from loaders.schedule import Step
from loaders.sources import EpisodeSource, concurrency, episode_bytes, read_undecoded
from loaders.stacking import Transform, stack_batches
from loaders.stages import AnyOrder

JOB_GROUPS = 8  # a job reads about this many groups, or one batch if that is larger
LOCAL_JOB_BYTES = 1 << 20  # small tables on disk go in larger jobs, since handing one to a thread has a fixed cost
# Smaller episodes are read mostly in Python, which one thread runs at a time: a second thread would only be in the way.
PARALLEL_EPISODE_BYTES = 1 << 18
BYTES_AHEAD = 256 << 20
REQUESTS_AT_ONCE = 64

T = TypeVar("T")
Key: TypeAlias = tuple[int, int]  # a source's number, and an index in that source
ReadSteps: TypeAlias = Generator[tuple[Step, Arrays], None, None]


@dataclass(frozen=True)
class Reader:
    """Reads the batches of an order in jobs, each of which is a run of steps."""

    order: AnyOrder
    nan: bool
    workers: int

    def read(self, steps: Iterator[Step], world_size: int, transform: Transform | None) -> ReadSteps:
        """Each step with its batch, in order. The threads last for this one loop."""
        span, workers = world_size * self._job_episodes(), self._useful_workers()
        count = max(workers, *map(concurrency, self.order.sources))
        jobs = (list(job) for _, job in groupby(steps, lambda step: (step.after.cycle, step.start // span)))
        threads = ThreadPoolExecutor(count, "episode-reader")
        # All jobs share these, since starting a thread costs a good part of what a request does.
        is_remote = any(source.remote for source in self.order.sources)
        requests = ThreadPoolExecutor(REQUESTS_AT_ONCE, "episode-request") if is_remote else None
        read_job, first = partial(self._read_job, transform, requests), min(count, self._jobs_that_fit())
        try:
            yield from _in_order(threads, read_job, jobs, first, max(workers, count // 2), 2 * count)
        finally:
            threads.shutdown(wait=False)
            if requests:
                requests.shutdown(wait=False, cancel_futures=True)

    def _jobs_that_fit(self) -> int:
        """Judged before any is read. Starting many lets the requests that open their shards overlap."""
        sizes = [episode_bytes(source) or BYTES_AHEAD for source in self.order.sources]
        return BYTES_AHEAD // (max(sizes) * self._job_episodes())

    def _job_episodes(self) -> int:
        def for_source(source: EpisodeSource) -> int:
            if source.group_size == 1:
                return 1  # large tables, which are read a batch at a time
            least, size = JOB_GROUPS * source.group_size, episode_bytes(source)
            return least if source.remote or not size else least * max(1, LOCAL_JOB_BYTES // (least * size))

        return min(map(for_source, self.order.sources))

    def _useful_workers(self) -> int:
        are_large = any((episode_bytes(source) or 0) >= PARALLEL_EPISODE_BYTES for source in self.order.sources)
        return max(1, min(self.workers, _usable_cpus())) if are_large else 1

    def _read_job(self, transform: Transform | None, requests: Executor | None, job: list[Step]) -> list[Arrays]:
        cycle, sizes = job[0].after.cycle, [step.stop - step.start for step in job]
        is_unbroken = job[-1].stop - job[0].start == sum(sizes)  # no other rank's batches lie between these
        spans = [(job[0].start, job[-1].stop)] if is_unbroken else [(step.start, step.stop) for step in job]
        keys = [key for start, stop in spans for key in self.order.episodes(cycle, start, stop)]
        episodes = fetch(self.order.sources, keys, read_undecoded, requests)
        return stack_batches(episodes, [number for number, _ in keys], sizes, transform, self.nan)


def _usable_cpus() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def fetch(
    sources: Sequence[EpisodeSource],
    keys: Sequence[Key],
    read: Callable[[EpisodeSource, int, int], Sequence[T]],
    threads: Executor | None = None,
) -> list[T]:
    """The episode at each key, with one read for each run of neighbours. Given `threads`, the reads overlap."""
    distinct = sorted(set(keys))
    runs = _runs_of_neighbours(distinct)

    def read_run(run: list[int]) -> Sequence[T]:
        number, start, stop = run
        return read(sources[number], start, stop)

    episodes = threads.map(read_run, runs) if threads and len(runs) > 1 else map(read_run, runs)
    by_key = dict(zip(distinct, chain.from_iterable(episodes), strict=True))
    return list(map(by_key.__getitem__, keys))


def _runs_of_neighbours(ascending: Iterable[Key]) -> list[list[int]]:
    """Each is a source's number, a start and a stop."""
    runs, run = [], [-1, 0, 0]
    for number, index in ascending:
        if run[2] == index and run[0] == number:
            run[2] += 1
        else:
            runs.append(run := [number, index, index + 1])
    return runs


def _in_order(
    executor: Executor,
    read: Callable[[list[Step]], list[Arrays]],
    jobs: Iterator[list[Step]],
    first: int,
    least: int,
    most: int,
) -> Iterator[tuple[Step, Arrays]]:
    """Start `first` jobs, and then keep between `least` and `most` jobs in flight: as many as fit in BYTES_AHEAD."""
    pending: deque[tuple[list[Step], Future[list[Arrays]]]] = deque()
    largest = 1
    try:
        pending.extend((job, executor.submit(read, job)) for job in islice(jobs, max(first, least)))
        while pending:
            steps, future = pending.popleft()
            batches = future.result()
            size = sum(batch["x"].nbytes + batch["y"].nbytes + batch["missing"].nbytes for batch in batches)
            largest = max(largest, size)
            room = max(least, min(most, BYTES_AHEAD // largest)) - len(pending)
            pending.extend((job, executor.submit(read, job)) for job in islice(jobs, max(room, 0)))
            yield from zip(steps, batches, strict=True)
    finally:
        for _, future in pending:
            future.cancel()
