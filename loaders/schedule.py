"""Deals positions in the order out to ranks, step by step."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple


class Position(NamedTuple):
    """How far all ranks together have come. Only `cycle` and `consumed` decide which episodes follow."""

    epoch: int = 0  # loops over the loader that have ended
    step: int = 0  # batches that each rank has taken in this loop
    cycle: int = 0  # passes over the data that have ended; equal to `epoch` unless `steps` is set
    consumed: int = 0  # episodes of this cycle that all ranks together have taken


class Step(NamedTuple):
    """One rank's batch, as positions start..stop of a cycle, and where all ranks stand once they have theirs."""

    start: int
    stop: int
    after: Position


@dataclass(frozen=True)
class Schedule:
    """The steps of one rank. `length` is the episodes per cycle, and `steps` the batches per epoch."""

    length: int
    batch_size: int
    rank: int
    world_size: int
    steps: float | None

    @property
    def global_batch_size(self) -> int:
        return self.batch_size * self.world_size

    @property
    def steps_per_cycle(self) -> int:
        return self.length // self.global_batch_size

    def start_of(self, epoch: int) -> Position:
        if self.steps is None or self.steps == math.inf:
            return Position(epoch, 0, epoch, 0)
        return self.after_steps(epoch * int(self.steps))._replace(epoch=epoch)

    def after_steps(self, count: int) -> Position:
        """The place in the data after `count` steps from its beginning."""
        cycle, taken = divmod(count, self.steps_per_cycle)
        return Position(cycle=cycle, consumed=taken * self.global_batch_size)

    def ends_epoch(self, position: Position) -> bool:
        return next(self.rest_of_epoch(position), None) is None

    def next_epoch(self, end: Position) -> Position:
        if self.steps is None:
            return Position(end.epoch + 1, 0, end.cycle + 1, 0)
        return end._replace(epoch=end.epoch + 1, step=0)

    def rest_of_epoch(self, position: Position) -> Iterator[Step]:
        epoch, step, cycle, consumed = position
        while self.steps is None or step < self.steps:
            # Batches are cut at multiples of their size, so that none straddles a block. After a resume at another
            # size the first cut may lie behind us: rank 0 then takes one short batch, and nothing is lost or repeated.
            cut = consumed - consumed % self.batch_size
            end = cut + self.global_batch_size
            if end <= self.length:
                start = cut + self.batch_size * self.rank
                step += 1
                yield Step(max(start, consumed), start + self.batch_size, Position(epoch, step, cycle, end))
                consumed = end
            elif self.steps is None:
                return
            else:
                cycle, consumed = cycle + 1, 0
