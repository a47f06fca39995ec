"""Takes several episodes through each step together.

Small tables are bound by the interpreter, which is faster while one step's code stays in the CPU's caches.
"""

import contextlib
import gc
from collections import defaultdict
from collections.abc import Generator, Iterator, Sequence
from typing import Any, TypeVar

T = TypeVar("T")

Step = tuple[int, int]  # a stage, and a position within it
Steps = Generator[Step, None, T]  # names each step before it takes it, and returns its result


def interleave(jobs: Sequence[Steps[T]]) -> list[T]:
    """The result of each job. The lowest step that any job waits for runs next, for all that wait for it."""
    results: list[Any] = [None] * len(jobs)
    waiting = defaultdict(list, {(0, 0): list(enumerate(jobs))})
    while waiting:
        for place, job in waiting.pop(min(waiting)):
            try:
                waiting[next(job)].append((place, job))
            except StopIteration as end:
                results[place] = end.value
    return results


@contextlib.contextmanager
def garbage_collection_paused() -> Iterator[None]:
    """A collection would mostly walk through the jobs that are under way."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()
