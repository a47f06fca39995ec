"""The loader: sources in, batches out, with a position that can be saved."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import closing
from typing import Any, Generic, TypeVar

from loaders.batch import Arrays, NumpyBatch
from loaders.cursor import Cursor
from loaders.errors import LoaderError, whole_number
from loaders.lightning import LightningCall, endless_length, lightning_call
from loaders.mix import Mix, as_mix
from loaders.order import AFTER_RAMP, Order, Shuffle
from loaders.ranks import checked_rank, detected_rank, refuse_dataloader_worker
from loaders.reading import Reader
from loaders.rows import has_row_blocks, refuse_unequal_rows
from loaders.schedule import Position, Schedule, Step
from loaders.sources import SourceLike
from loaders.stacking import Transform
from loaders.stages import AnyOrder, StagedOrder, Stages
from loaders.state import is_state_of, read_state

B = TypeVar("B")


class BaseLoader(ABC, Generic[B]):
    """Order, ranks and resuming, for any kind of batch. `NumpyLoader` describes the arguments."""

    def __init__(
        self,
        source: SourceLike | Mix | Stages,
        batch_size: int = 4,
        seed: int = 0,
        num_workers: int = 0,
        rank: int | None = None,
        world_size: int | None = None,
        *,
        steps: float | None = None,
        shuffle: bool | None = None,
        nan: bool = False,
        same_rows: bool | None = None,
    ) -> None:
        self.batch_size, self.nan = whole_number("batch_size", batch_size, 1), nan
        self.same_rows = same_rows
        self.steps = steps if steps is None or steps == math.inf else whole_number("steps", steps, 1)
        self._seed, self._workers = whole_number("seed", seed, 0), whole_number("num_workers", num_workers, 0)
        self._rank = None if rank is None and world_size is None else checked_rank(rank, world_size)
        self._data = source if isinstance(source, Stages) else as_mix(source)
        self.sources = self._data.sources
        self._shuffles: list[Shuffle] = [
            (AFTER_RAMP if each.ramp else True) if shuffle is None else bool(shuffle) for each in self.sources
        ]
        self._order = self._new_order(self._shuffles, self.batch_size)
        self.block = self._order.block
        self._cursor = Cursor()
        self._trained_by_lightning = False
        self._open_loops = 0
        self._schedule()  # refuses a release smaller than one global batch now, not at the first step

    @property
    def epoch(self) -> int:
        """The epoch under way, or the next to start."""
        return self._cursor.position.epoch

    def __len__(self) -> int:
        """Batches in a whole epoch, on each rank."""
        if self.steps == math.inf:
            return endless_length()
        return self._schedule().steps_per_cycle if self.steps is None else int(self.steps)

    def __iter__(self) -> Iterator[B]:
        """One epoch, or the rest of a restored one. When it ends, the loader moves on to the next."""
        return self.batches()

    def batches(self, transform: Transform | None = None, *, endless: bool = False) -> Iterator[B]:
        """A loop over the loader, as an adapter needs it.

        Args:
            transform: Changes the episodes as they are read.
            endless: Go on from one epoch to the next.
        """
        refuse_dataloader_worker()
        schedule, call = self._schedule(), lightning_call()
        if call and call.trains_on(self):
            yield from self._loop(*self._follow(call, schedule), transform)
        elif call and (call.evaluating or self._trained_by_lightning):
            # Every validation gets the same batches, and neither it nor a hook's look at the data moves the loader.
            start = Position() if self._trained_by_lightning else self._cursor.start
            yield from (batch for _, batch in self._read(schedule, start, transform))
        else:
            if call and call.fetching:
                self._cursor = call.cursor_inside_wrapper(self._cursor, schedule)
            while True:
                yield from self._loop(schedule, self._next_loop(endless), transform)
                if not endless:
                    return

    def batches_behind(self, *, endless: bool = False) -> int:
        """How many batches lie before the first one of the next loop.

        Args:
            endless: Count earlier epochs too, as for `batches(endless=True)`.
        """
        epoch, step, _, _ = self._next_loop(endless).position
        return step + (epoch * len(self) if endless and self.steps != math.inf else 0)

    def set_epoch(self, epoch: int) -> None:
        """Go to the start of an epoch. After `load_state_dict`, naming the saved epoch keeps the place.

        Args:
            epoch: The epoch that the next loop gives, from 0.
        """
        self._cursor = self._cursor.for_epoch(self._schedule(), whole_number("epoch", epoch, 0))

    def state_dict(self) -> dict[str, Any]:
        """Plain JSON that counts the batches handed out, not those read ahead. It is equal on all ranks."""
        return self._order.identity | self._cursor.position._asdict()

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Go on from a saved state, at any batch size, world size and number of workers.

        Stages count steps, so they need the global batch size of the run that saved the state.

        Args:
            state: What `state_dict` returned, for the same sources, weights, seed and shuffle.
        """
        # Stages take the saved global batch size for now, since the process group may be set up later.
        saved_size = state.get("global_batch_size", 1) if isinstance(state, Mapping) else 1
        size = whole_number("the state's global_batch_size", saved_size, 1)
        position, shuffles = read_state(state, self._new_order(self._shuffles, size), self._shuffles)
        self._order = self._new_order(shuffles, size)
        self._cursor = Cursor.at(position)

    def close(self) -> None:
        """There is nothing to release: the reading threads end with their loop."""

    @abstractmethod
    def _deliver(self, read: Iterator[tuple[Step, Arrays]]) -> Iterator[tuple[Step, B]]:
        """Turn each step's arrays into a batch."""

    def _next_loop(self, endless: bool) -> Cursor:
        continuous = endless or self.steps == math.inf or (self.steps is None and self._order.endless)
        return self._cursor.for_loop(self._schedule(), continuous)

    def _read(self, schedule: Schedule, start: Position, transform: Transform | None) -> Iterator[tuple[Step, B]]:
        self._check_steps(schedule, start.consumed)
        reader = Reader(self._order, self.nan, self._workers)
        with closing(reader.read(schedule.rest_of_epoch(start), schedule.world_size, transform)) as read:
            yield from self._deliver(read)

    def _loop(self, schedule: Schedule, cursor: Cursor, transform: Transform | None) -> Iterator[B]:
        """The rest of the cursor's epoch, moving the loader along with each batch."""
        before, first_step, nested = self._cursor, cursor.position.step, self._open_loops > 0
        self._cursor = cursor
        self._open_loops += 1
        try:
            for step, batch in self._read(schedule, cursor.position, transform):
                self._cursor = cursor = Cursor(cursor.start, step.after, cursor.continuous)
                yield batch
                if self._cursor.position != cursor.position:
                    raise LoaderError("the loader was moved during a loop over it: start a new loop")
            self._cursor = Cursor.at(schedule.next_epoch(cursor.position))
        except GeneratorExit:
            peeked_inside_loop = nested and not cursor.continuous and cursor.position.step == first_step + 1
            if peeked_inside_loop and self._cursor is cursor:
                self._cursor = before
            raise
        except Exception:
            if self._cursor is cursor:  # a read failed: the next loop goes on from the last batch
                self._cursor = Cursor.at(cursor.position)
            raise
        finally:
            self._open_loops -= 1

    def _follow(self, call: LightningCall, own: Schedule) -> tuple[Schedule, Cursor]:
        """The loop that a Lightning trainer expects next."""
        state = call.take_unloaded_state(self)
        # Between epochs, a run is free to move on to other data.
        if state is not None and (call.batches_done or is_state_of(state, self._order)):
            self.load_state_dict(state)
        cursor, schedule = self._cursor, call.schedule(own)
        known = cursor.position if cursor.continuous else cursor.for_loop(own, continuous=False).position
        position = call.position(schedule, None if known == Position() else known)
        self._trained_by_lightning = True
        return schedule, Cursor(position, position, continuous=True)

    def _new_order(self, shuffles: list[Shuffle], global_batch_size: int) -> AnyOrder:
        if isinstance(self._data, Stages):
            return StagedOrder(self._data, self._seed, shuffles, global_batch_size)
        return Order(self._data, self._seed, shuffles)

    def _schedule(self) -> Schedule:
        rank, world_size = self._rank or detected_rank()  # asked each time: the process group may be set up later
        size, order = self.batch_size * world_size, self._order
        if isinstance(order, StagedOrder) and order.global_batch_size != size:
            if self._cursor.position.consumed:
                raise LoaderError(
                    f"stages count steps, so this run must go on at its global batch of {order.global_batch_size}, "
                    f"not {size} (batch size {self.batch_size} × world size {world_size})"
                )
            self._order = self._new_order(order.identity["shuffle"], size)
        schedule = Schedule(self._order.length, self.batch_size, rank, world_size, self.steps)
        self._check_steps(schedule)
        return schedule

    def _check_steps(self, schedule: Schedule, consumed: int = 0) -> None:
        for stage in self._order.stages:
            if stage.length < schedule.global_batch_size:
                raise LoaderError(
                    f"{stage.name}: {stage.length} episodes are fewer than one global batch "
                    f"(batch size {self.batch_size} × world size {schedule.world_size})"
                )
            if has_row_blocks(stage.sources) if self.same_rows is None else self.same_rows:
                refuse_unequal_rows(stage.sources, self.batch_size, schedule.world_size, consumed)


class NumpyLoader(BaseLoader[NumpyBatch]):
    """Reads a source as batches of NumPy arrays, without torch. One loop over it is one epoch.

    Args:
        source: A path, a URI, an open release, a part of one, `factory.stream(...)`, a `Mix` or `Stages`.
        batch_size: Episodes per step on each rank. A size that divides the block gives one shape and split.
        seed: Seeds the shuffle. It must be the same on all ranks.
        num_workers: The most threads that read local files at once, with 0 the same as 1. Small tables use only one.
        rank: With `world_size`, overrides what `torch.distributed`, JAX or `torchrun` says.
        world_size: The number of ranks.
        steps: Batches per epoch, cycling through the data as needed; `math.inf` never ends. By default, one pass.
        shuffle: By default everything is shuffled, except a curriculum's ramp on the first pass.
        nan: Give missing cells as NaN instead of their imputed values.
        same_rows: Refuse steps whose episodes would differ in rows. By default, if the recipe sets a `row_block`.
    """

    def _deliver(self, read: Iterator[tuple[Step, Arrays]]) -> Iterator[tuple[Step, NumpyBatch]]:
        return ((step, NumpyBatch.from_arrays(arrays)) for step, arrays in read)
