"""What the pool and Ray have in common."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from typing import Self, TypeVar

T = TypeVar("T")
R = TypeVar("R")

RETRIES = 3  # a task whose worker is lost runs again, so tasks must be safe to repeat
SETUP_VARIABLE = "CLUSTER_WORKER_SETUP"  # in a worker's environment: a MODULE:FUNCTION to call before its first task


class SchedulerError(Exception):
    """Tasks could not be run. The message is one line that names the cause."""


class Scheduler(ABC):
    """Runs importable functions in other processes.

    A task's exception is raised again in the caller. A failed import, or an exception that pickle cannot carry,
    becomes a SchedulerError that quotes it. Either way, the worker's traceback is attached as a note.
    """

    distributed: bool  # whether tasks may run on another machine

    @abstractmethod
    def map(self, function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
        """Results in the order they finish. Only a few items per worker are taken ahead."""

    @abstractmethod
    def on_each_node(self, function: Callable[[T], R], item: T) -> dict[str, R]:
        """One result from every machine that can run tasks, by its name."""

    @abstractmethod
    def close(self) -> None:
        """Stop at once, abandoning any running task."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def usable_cpus() -> int:
    """Cores left to this process by its affinity mask and its container's quota."""
    import joblib  # workers skip this import

    return joblib.cpu_count()
