"""Reads and stacks batches ahead of the trainer, on threads or in worker processes."""

import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass
from functools import partial
from itertools import chain, groupby, islice
from typing import TypeAlias

from loaders.batch import Arrays, stack
from loaders.errors import LoaderError
from loaders.schedule import Step
from loaders.sources import EpisodeSource, concurrency
from loaders.stages import AnyOrder
from manifests import Episode

JOB_GROUPS = 8  # a job reads about this many groups, or one batch if that is larger
BYTES_AHEAD = 256 << 20

Transform: TypeAlias = Callable[[Episode], Episode]  # must pickle, since worker processes run it
Read: TypeAlias = Callable[[list[Step]], list[Arrays]]
ReadSteps: TypeAlias = Generator[tuple[Step, Arrays], None, None]


@dataclass(frozen=True)
class Reader:
    """Reads the batches of a job, which is a run of steps."""

    order: AnyOrder
    nan: bool

    def __call__(self, transform: Transform | None, job: list[Step]) -> list[Arrays]:
        batches = [self.order.episodes(step.after.cycle, step.start, step.stop) for step in job]
        episodes = fetch(self.order.sources, (key for batch in batches for key in batch))
        if transform:
            episodes = {key: transform(episode) for key, episode in episodes.items()}
        return [stack([episodes[key] for key in batch], [number for number, _ in batch], self.nan) for batch in batches]


def fetch(sources: Sequence[EpisodeSource], keys: Iterable[tuple[int, int]]) -> dict[tuple[int, int], Episode]:
    """The episodes at these (source number, index) pairs, with one read for each run of neighbours."""
    runs: list[list[int]] = []
    for number, index in sorted(set(keys)):
        if runs and runs[-1][0] == number and runs[-1][2] == index:
            runs[-1][2] += 1
        else:
            runs.append([number, index, index + 1])

    def read(run: list[int]) -> list[tuple[tuple[int, int], Episode]]:
        number, start, stop = run
        return [((number, index), episode) for index, episode in enumerate(sources[number].read(start, stop), start)]

    if len(runs) > 1 and (at_once := max(map(concurrency, sources))) > 1:
        with ThreadPoolExecutor(min(at_once, JOB_GROUPS)) as threads:
            return dict(chain.from_iterable(threads.map(read, runs)))
    return dict(chain.from_iterable(map(read, runs)))


class Prefetcher:
    """Runs a `Reader` ahead of its consumer. Threads last for one loop; processes, slow to start, until `close`."""

    def __init__(self, reader: Reader, workers: int) -> None:
        self._reader = reader
        self._workers = workers
        self._pools: dict[int, Executor] = {}  # by process, since a forked copy cannot use its parent's workers

    def __reduce__(self) -> tuple[type, tuple[Reader, int]]:
        return Prefetcher, (self._reader, self._workers)

    def close(self) -> None:
        if pool := self._pools.pop(os.getpid(), None):
            pool.shutdown(cancel_futures=True)

    def read(self, steps: Iterator[Step], world_size: int, transform: Transform | None) -> ReadSteps:
        """Each step with its batch, in order."""
        # A group of one means large tables, which are read a batch at a time.
        group = min(source.group_size for source in self._reader.order.sources)
        span = world_size * (JOB_GROUPS * group if group > 1 else 1)
        jobs = (list(job) for _, job in groupby(steps, lambda step: (step.after.cycle, step.start // span)))
        return self._in_processes(jobs, transform) if self._workers else self._on_threads(jobs, transform)

    def _on_threads(self, jobs: Iterator[list[Step]], transform: Transform | None) -> ReadSteps:
        count = max(map(concurrency, self._reader.order.sources))
        threads = ThreadPoolExecutor(count, "episode-reader")
        try:
            yield from _in_order(
                threads, partial(self._reader, transform), jobs, least=max(1, count // 2), most=2 * count
            )
        finally:
            threads.shutdown(wait=False)

    def _in_processes(self, jobs: Iterator[list[Step]], transform: Transform | None) -> ReadSteps:
        count, process = self._workers, os.getpid()
        if process not in self._pools:
            self._pools[process] = ProcessPoolExecutor(count, initializer=_start_worker, initargs=(self._reader,))
        try:
            yield from _in_order(self._pools[process], partial(_read_in_worker, transform), jobs, count, 2 * count)
        except BrokenProcessPool as error:
            self.close()
            raise LoaderError("a loader worker died; iterate again to go on from the last batch") from error


def _in_order(
    executor: Executor, read: Read, jobs: Iterator[list[Step]], least: int, most: int
) -> Iterator[tuple[Step, Arrays]]:
    """Keep between `least` and `most` jobs in flight: as many as fit in BYTES_AHEAD."""
    pending: deque[tuple[list[Step], Future[list[Arrays]]]] = deque()
    largest = 1
    try:
        pending.extend((job, executor.submit(read, job)) for job in islice(jobs, least))
        while pending:
            steps, future = pending.popleft()
            batches = future.result()
            largest = max(largest, sum(array.nbytes for batch in batches for array in batch.values()))
            room = max(least, min(most, BYTES_AHEAD // largest)) - len(pending)
            pending.extend((job, executor.submit(read, job)) for job in islice(jobs, max(room, 0)))
            yield from zip(steps, batches, strict=True)
    finally:
        for _, future in pending:
            future.cancel()


_worker_reader: Reader


def _start_worker(reader: Reader) -> None:
    global _worker_reader
    _worker_reader = reader
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the trainer's to handle
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _read_in_worker(transform: Transform | None, job: list[Step]) -> list[Arrays]:
    return _worker_reader(transform, job)
