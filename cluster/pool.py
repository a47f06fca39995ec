"""A pool of processes on this machine.

Workers are fresh interpreters that never import the caller's `__main__`. Unlike those of `multiprocessing`, they can
start with their own environment, work from a notebook or an unguarded script, and end when the driver is killed.
"""

import os
import pickle
import socket
import subprocess
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, as_completed, wait
from multiprocessing.connection import Pipe
from typing import Any

from cluster.failure import result_or_raise
from cluster.scheduler import RETRIES, R, Scheduler, SchedulerError, T, usable_cpus


class _Worker:
    def __init__(self, environment: Mapping[str, str]) -> None:
        self.connection, theirs = Pipe()
        with theirs:
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", "cluster.worker", str(theirs.fileno())],
                env={**os.environ, "PYTHONPATH": os.pathsep.join(map(os.fspath, sys.path)), **environment},
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                process_group=0,  # Ctrl-C is the driver's to handle
            )

    def stop(self) -> int:
        self.process.kill()
        return self.process.wait()


class Pool(Scheduler):
    """Worker processes, each served by one thread and started when a task first needs it.

    Args:
        workers: How many processes to run. By default, one per usable core.
        environment: Variables to set in each worker before it starts.
    """

    distributed = False

    def __init__(self, workers: int | None = None, environment: Mapping[str, str] | None = None) -> None:
        self.size = workers or usable_cpus()
        self._environment = environment or {}
        self._threads = ThreadPoolExecutor(self.size, "pool")
        self._workers: dict[int, _Worker] = {}  # by thread
        self._lock = threading.Lock()
        self._closed = False

    def submit(self, function: Callable[..., R], *arguments: Any) -> Future[R]:
        """Queue one call of an importable function."""
        return self._threads.submit(self._run, function, arguments)

    def map(self, function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
        pending: set[Future[R]] = set()
        for item in items:
            if len(pending) == 2 * self.size:
                finished, pending = wait(pending, return_when=FIRST_COMPLETED)
                yield from (future.result() for future in finished)
            pending.add(self.submit(function, item))
        yield from (future.result() for future in as_completed(pending))

    def on_each_node(self, function: Callable[[T], R], item: T) -> dict[str, R]:
        return {socket.gethostname(): self.submit(function, item).result()}

    def close(self) -> None:
        with self._lock:
            self._closed, workers, self._workers = True, list(self._workers.values()), {}
        self._threads.shutdown(wait=False, cancel_futures=True)
        for worker in workers:
            worker.process.kill()
        for worker in workers:
            worker.process.wait()

    def _run(self, function: Callable[..., R], arguments: tuple[Any, ...]) -> R:
        return result_or_raise(pickle.loads(self.run_pickled(pickle.dumps((function, arguments)))))

    def run_pickled(self, task: bytes) -> bytes:
        """Run a pickled function and its arguments in this thread's worker. Returns a pickled result or Failure."""
        for _ in range(1 + RETRIES):
            worker = self._worker_of_this_thread()
            try:
                worker.connection.send_bytes(task)
                return worker.connection.recv_bytes()
            except (EOFError, OSError):
                status = worker.stop()
        raise SchedulerError(
            f"{1 + RETRIES} workers died on one task (status {status}): if memory ran out, use fewer workers"
        )

    def _worker_of_this_thread(self) -> _Worker:
        thread = threading.get_ident()
        with self._lock:
            if self._closed:
                raise SchedulerError("the pool is closed")
            if thread not in self._workers or self._workers[thread].process.returncode is not None:
                self._workers[thread] = _Worker(self._environment)
            return self._workers[thread]
