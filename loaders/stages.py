"""Several sources, read in turn for so many steps each."""

import math
from bisect import bisect_right
from collections.abc import Mapping, Sequence
from itertools import accumulate, combinations, pairwise, product
from typing import Any, TypeAlias

from loaders.errors import LoaderError, whole_number
from loaders.mix import Mix, as_mix, refuse_shared_tasks
from loaders.order import Order, Shuffle
from loaders.sources import SourceLike


class Stages:
    """Sources that one loader reads in turn. `Batch.source` numbers them in the order given.

    Args:
        steps: How many steps each source or `Mix` lasts. One that runs out sooner is reshuffled and read again.
        allow_shared_seed: Accept stages that share latent tasks.
    """

    def __init__(self, steps: Mapping[SourceLike | Mix, int], *, allow_shared_seed: bool = False) -> None:
        if not isinstance(steps, Mapping) or not steps:
            raise LoaderError("Stages takes a mapping from each source to its number of steps")
        self.steps = [whole_number(f"the steps of stage {at}", count, 1) for at, count in enumerate(steps.values(), 1)]
        self.mixes = [as_mix(source) for source in steps]
        self.sources = [source for mix in self.mixes for source in mix.sources]
        for earlier, later in [] if allow_shared_seed else combinations(self.mixes, 2):
            refuse_shared_tasks(product(earlier.sources, later.sources), "Stages")


class StagedOrder:
    """The stages' orders end to end. One cycle is all of their steps, and the next goes on in each stage's data."""

    endless = False

    def __init__(self, stages: Stages, seed: int, shuffles: Sequence[Shuffle], global_batch_size: int) -> None:
        self.sources, self.global_batch_size = stages.sources, global_batch_size
        self._first_sources = [0, *accumulate(len(mix.sources) for mix in stages.mixes)]
        self.stages = [
            Order(mix, seed, shuffles[first:stop])
            for mix, (first, stop) in zip(stages.mixes, pairwise(self._first_sources), strict=True)
        ]
        self._starts = [0, *accumulate(steps * global_batch_size for steps in stages.steps)]
        self.length = self._starts[-1]
        self.name = " then ".join(stage.name for stage in self.stages)
        self.block = math.gcd(*(stage.block for stage in self.stages))
        self.identity: dict[str, Any] = self.stages[0].identity | {
            key: [item for stage in self.stages for item in stage.identity[key]]
            for key in ("releases", "weights", "shuffle")
        }
        self.identity |= {"stage_steps": stages.steps, "global_batch_size": global_batch_size}

    def episodes(self, cycle: int, start: int, stop: int) -> list[tuple[int, int]]:
        """The source number and episode index at positions start..stop of a cycle."""
        size = self.global_batch_size
        cuts = [start, *range(start - start % size + size, stop, size), stop]
        return [key for low, high in pairwise(cuts) for key in self._within_step(cycle, low, high)]

    def _within_step(self, cycle: int, start: int, stop: int) -> list[tuple[int, int]]:
        at = bisect_right(self._starts, start) - 1
        stage, (first, end) = self.stages[at], self._starts[at : at + 2]
        taken = cycle * (end - first) + start - first
        own_cycle, own_start = divmod(taken, stage.length - stage.length % self.global_batch_size)
        found = stage.episodes(own_cycle, own_start, own_start + stop - start)
        return [(self._first_sources[at] + number, index) for number, index in found]


AnyOrder: TypeAlias = Order | StagedOrder
