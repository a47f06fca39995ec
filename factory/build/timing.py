"""Estimates how long a build will take, from a sample of its episodes that one worker makes and does not store."""

import signal
import time
import traceback
from collections.abc import Sequence
from dataclasses import replace
from types import FrameType
from typing import NamedTuple, Self

import numpy as np

from cluster import Pool, SchedulerError
from factory.build.plan import Plan, count_episodes
from factory.build.provenance import worker_environment
from factory.build.tasks import load_on_node
from factory.errors import FactoryError
from manifests.schema import Place, Spec
from manifests.writer import Draw, encode_shard

SAMPLE_SECONDS = 2.5  # no episode is begun after this long, unless it is the second
LIMIT_SECONDS = 5.0  # and one that is under way is given up
CANDIDATES = 1024  # groups whose shapes stand for those of the build
_TICK_SECONDS = 0.002
_START_UP_MODULES = ("numba.", "importlib.", "_frozen_importlib")


class Cost(NamedTuple):
    """What one worker would need for some shards, without starting up or storing them."""

    seconds: float
    cpu_seconds: float
    sampled: int  # the episodes that this rests on

    def seconds_with(self, workers: int, cores: int) -> float:
        return max(self.seconds / workers, self.cpu_seconds / cores)


def estimate_cost(plan: Plan, shards: Sequence[Place]) -> Cost | None:
    """The cost of these shards, or None if not one episode is ready within LIMIT_SECONDS."""
    groups = _spread_groups(plan, shards)
    work = {group: _work(plan, group.start) for group in groups}
    groups.sort(key=work.__getitem__)
    # From the median outwards by the golden ratio, so that the sample covers all sizes wherever it stops.
    order = np.argsort(np.argsort((0.5 + np.arange(len(groups)) * (5**0.5 - 1) / 2) % 1))
    indices = [index for place in order for index in groups[place]]
    try:
        with Pool(1, worker_environment(plan.recipe)) as pool:
            task = pool.submit(_time_sample, plan.recipe.model_dump_json(), plan.spec, indices, LIMIT_SECONDS)
            generating, encoding = task.result()
    except SchedulerError as error:
        raise FactoryError(str(error)) from error
    if not generating:
        return None
    sampled_work = np.array([_work(plan, index) for index in indices[: len(generating)]])
    first = min(1, len(generating) - 1)  # the first episode also pays for whatever a generator sets up
    per_work = np.sum(generating[first:], 0) / sampled_work[first:].sum()
    per_work += encoding / sampled_work[: plan.spec.shard_size].sum()
    total_work = np.mean(list(work.values())) * count_episodes(shards)
    seconds, cpu_seconds = (per_work * total_work).tolist()
    return Cost(seconds, cpu_seconds, len(generating))


def _spread_groups(plan: Plan, shards: Sequence[Place]) -> list[range]:
    """Up to CANDIDATES of the shards' groups, picked at random."""
    size = plan.spec.group_size
    groups_before = np.cumsum([0, *(len(place.indices[::size]) for place in shards)])
    picked = np.random.default_rng(0).choice(groups_before[-1], min(groups_before[-1], CANDIDATES), replace=False)
    holders = groups_before.searchsorted(picked, "right") - 1
    offsets = size * (picked - groups_before[holders])
    return [shards[at].indices[offset : offset + size] for at, offset in zip(holders, offsets, strict=True)]


def _work(plan: Plan, index: int) -> int:
    """Roughly in proportion to an episode's time: cells, hidden units and a fixed part. Errors only add variance."""
    shape = plan.recipe.shape.of_episode(plan.spec.seed, index)
    return shape.rows * (shape.features + 20) + 10_000


def _time_sample(recipe_json: str, spec: Spec, indices: list[int], limit: float) -> tuple[list[np.ndarray], np.ndarray]:
    """Wall and CPU seconds: to generate each episode that there is time for, and to encode a shard of the first."""
    from factory.prior.pipeline import generate

    recipe, _ = load_on_node(recipe_json, indices[0])
    generating: list[np.ndarray] = []
    draws: list[Draw] = []
    with _SteadyClock(limit) as clock:
        for number, index in enumerate(indices):
            if (start := clock.read())[0] > SAMPLE_SECONDS and number > 1:
                break
            episode, rejections = generate(recipe, spec.seed, index)
            if number < spec.shard_size:
                draws.append((replace(episode, index=number), rejections))
            generating.append(clock.read() - start)
    if not generating:
        return [], np.zeros(2)
    singly = spec.model_copy(update={"group_size": 1})  # a group has one shape, and the sample's episodes may not
    encode_shard(singly, Place(0, 0, 1), draws[:1], "")  # the codec starts up
    with _SteadyClock(np.inf) as clock:
        encode_shard(singly, Place(0, 0, len(draws)), draws[: len(generating)], "")
        encoding = clock.read()
    return generating, encoding


class _OutOfTime(BaseException):
    """Not an Exception, which the code that it interrupts might catch."""


class _SteadyClock:
    """Counts wall and CPU seconds, but not those spent importing or compiling, and ends its block at `limit`.

    Kernels and libraries load at their first use, in any episode, so it looks at the stack as a profiler does.
    """

    def __init__(self, limit: float) -> None:
        self._limit = limit

    def __enter__(self) -> Self:
        self._origin = self._last_tick = _now()
        signal.signal(signal.SIGALRM, self._tick)
        signal.siginterrupt(signal.SIGALRM, False)
        signal.setitimer(signal.ITIMER_REAL, _TICK_SECONDS)
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> bool:
        signal.signal(signal.SIGALRM, signal.SIG_IGN)
        return kind is _OutOfTime

    def read(self) -> np.ndarray:
        return _now() - self._origin

    def _tick(self, _: int, frame: FrameType | None) -> None:
        now, modules = _now(), (each.f_globals.get("__name__", "") for each, _ in traceback.walk_stack(frame))
        if any(module.startswith(_START_UP_MODULES) for module in modules):
            self._origin = self._origin + now - self._last_tick
        elif self.read()[0] > self._limit:
            raise _OutOfTime
        self._last_tick = now
        signal.setitimer(signal.ITIMER_REAL, _TICK_SECONDS)


def _now() -> np.ndarray:
    return np.array([time.perf_counter(), time.process_time()])
