"""Spreads the runs of an ablation over the cores or the GPUs of this machine."""

import contextlib
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import NamedTuple, TypeVar

from cluster import Pool, SchedulerError, usable_cpus
from factory.errors import FactoryError
from factory.prior.identity import KEEP_FREED_MEMORY, ONE_THREAD

Run = TypeVar("Run")
Result = TypeVar("Result")

_WORKER_ENVIRONMENT = {
    "RAY_ADDRESS": "",  # the folder is on this machine, so its releases are built here
    **ONE_THREAD,
    **KEEP_FREED_MEMORY,
}


class Slot(NamedTuple):
    """One process, which takes one run after another."""

    device: str
    builders: int  # the processes that build a run's release
    only_once: bool = False


def plan_slots(runs: int, cores: int, gpus: int, workers: int | None) -> list[Slot]:
    """One slot per GPU, or without any, one per core. A number of `workers` is dealt out over the GPUs in turn."""
    regular = min(runs, workers or gpus or cores)
    builders = max(1, (workers or cores) // regular)
    slots = [Slot(f"cuda:{number % gpus}" if gpus else "cpu", builders) for number in range(regular)]
    # A few runs left over would end up alone, beside idle cores. Sharing the cores in the first round is faster.
    left_over = runs % regular
    if not workers and not gpus and 2 * left_over <= regular:
        slots += [Slot("cpu", builders, only_once=True)] * left_over
    return slots


def spread(
    finish: Callable[[Run, Slot], Result], runs: Sequence[Run], device: str | None, workers: int | None
) -> Iterator[Result]:
    """Call `finish` for each run in a worker process, and yield the results as they come.

    Args:
        finish: An importable function.
        runs: They start in this order, each in the first slot that is free.
        device: "cpu" or "cuda". The default is CUDA where present.
        workers: How many run at a time, if not the default of `plan_slots`.
    """
    try:
        with contextlib.ExitStack() as stack:
            pools = [stack.enter_context(Pool(1, _WORKER_ENVIRONMENT))]
            # A worker is asked, since it needs torch anyway and this process does not.
            gpus = 0 if device == "cpu" else pools[0].submit(_count_gpus, device).result()
            slots = plan_slots(len(runs), usable_cpus(), gpus, workers)
            pools += [stack.enter_context(Pool(1, _WORKER_ENVIRONMENT)) for _ in slots[1:]]
            yield from fill_slots(finish, runs, list(zip(pools, slots, strict=True)))
    except SchedulerError as error:
        raise FactoryError(str(error)) from error


def fill_slots(
    finish: Callable[[Run, Slot], Result], runs: Sequence[Run], slots: Sequence[tuple[Pool, Slot]]
) -> Iterator[Result]:
    """A run goes to the slot that has just become free, so that a device never gets more than its share."""
    waiting, free = deque(runs), deque(slots)
    running: dict[Future[Result], tuple[Pool, Slot]] = {}
    while waiting or running:
        while waiting and free:
            pool, slot = free.popleft()
            running[pool.submit(finish, waiting.popleft(), slot)] = pool, slot
        for future in wait(running, return_when=FIRST_COMPLETED).done:
            pool, slot = running.pop(future)
            if not slot.only_once:
                free.append((pool, slot))
            yield future.result()


def _count_gpus(device: str | None) -> int:
    import torch

    from factory.study.learners.runtime import choose_device

    return torch.cuda.device_count() if choose_device(device).type == "cuda" else 0
