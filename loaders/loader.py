"""The loader: sources in, batches out, with a position that can be saved."""

import math
from collections.abc import Iterator, Mapping
from contextlib import closing
from typing import Any

import torch
import torch.distributed as dist

from loaders.batch import Batch
from loaders.devices import on_device
from loaders.errors import LoaderError, whole_number
from loaders.order import Order
from loaders.reading import Prefetcher, Reader
from loaders.schedule import Position, Schedule
from loaders.sources import Mix, SourceLike, open_source


class EpisodeLoader:
    """Streams a release, a live stream or a `Mix` as batches. One loop over it is one epoch.

    Args:
        source: A path, an s3:// URI, an open release, `factory.stream(...)` or a `Mix`.
        batch_size: Episodes a step on each rank. A size that divides the release's block gives one shape and split.
        seed: Seeds the shuffle. It must be the same on all ranks.
        num_workers: Processes that read. With 0, background threads do.
        device: Where batches are delivered. Copies to CUDA overlap the training step.
        rank: With `world_size`, overrides what `torch.distributed` says.
        steps: Batches an epoch, cycling through the data as needed; `math.inf` never ends. By default, one pass.
        shuffle: By default, everything but a curriculum is shuffled.
        nan: Give missing cells as NaN instead of their imputed values.
    """

    def __init__(
        self,
        source: SourceLike | Mix,
        batch_size: int = 4,
        seed: int = 0,
        num_workers: int = 0,
        device: torch.device | str | None = None,
        rank: int | None = None,
        world_size: int | None = None,
        *,
        steps: float | None = None,
        shuffle: bool | None = None,
        nan: bool = False,
    ) -> None:
        self.batch_size = whole_number("batch_size", batch_size, 1)
        self.steps = steps if steps is None or steps == math.inf else whole_number("steps", steps, 1)
        self.device = None if device is None else torch.device(device)
        if self.device is not None and self.device.type == "cuda" and not torch.cuda.is_available():
            raise LoaderError(f"the device is {self.device}, but PyTorch finds no CUDA device")
        self._placement = _given_placement(rank, world_size)
        mix = source if isinstance(source, Mix) else Mix({open_source(source): 1})
        self._order = Order(mix, whole_number("seed", seed, 0), shuffle)
        self.sources, self.block, self.nan = self._order.sources, self._order.block, nan
        self._prefetcher = Prefetcher(Reader(self._order, nan), whole_number("num_workers", num_workers, 0))
        self._position = Position()
        self._restored = False
        self._schedule()  # refuses a release smaller than one global batch now, not at the first step

    @property
    def epoch(self) -> int:
        """The epoch under way, or the next to start."""
        return self._position.epoch

    def __len__(self) -> int:
        """Batches in a whole epoch, on each rank."""
        if self.steps == math.inf:
            raise TypeError("an endless loader has no length")
        return self._schedule().steps_per_cycle if self.steps is None else int(self.steps)

    def __iter__(self) -> Iterator[Batch]:
        """The rest of this epoch. When it ends, the loader moves on to the next."""
        schedule = self._schedule()
        if not self._restored and schedule.ends_epoch(self._position):
            self._position = schedule.next_epoch(self._position)  # the last loop was left at its last batch
        self._restored = False
        position = self._position
        with closing(self._prefetcher.read(schedule.rest_of_epoch(position), schedule.world_size)) as read:
            for step, batch in on_device(((step, Batch.from_arrays(arrays)) for step, arrays in read), self.device):
                self._position = position = step.after
                yield batch
                if self._position != position:
                    raise LoaderError("the loader was moved during a loop over it: start a new loop")
        self._position = schedule.next_epoch(position)

    def set_epoch(self, epoch: int) -> None:
        """Go to the start of an epoch. Straight after `load_state_dict`, naming the saved epoch keeps the place."""
        epoch, schedule, here = whole_number("epoch", epoch, 0), self._schedule(), self._position
        if epoch == here.epoch and (self._restored or not here.step):
            return
        # Going straight on is not computed afresh: earlier epochs may have had another global batch size.
        follows = epoch == here.epoch + 1 and schedule.ends_epoch(here)
        self._position, self._restored = schedule.next_epoch(here) if follows else schedule.start_of(epoch), False

    def state_dict(self) -> dict[str, Any]:
        """Plain JSON that counts the batches handed out, not those read ahead. It is equal on all ranks."""
        return self._order.identity | self._position._asdict()

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Go on from a saved state, at any batch size, world size and number of workers."""
        if not isinstance(state, Mapping) or state.keys() != self.state_dict().keys():
            raise LoaderError(f"this is not a loader's state, which has the keys {', '.join(self.state_dict())}")
        if state["releases"] != self._order.identity["releases"]:
            names = " and ".join(source.uri for source in self.sources)
            raise LoaderError(f"this state was saved from another release or release version than {names}")
        for key, ours in self._order.identity.items():
            if state[key] != ours:
                raise LoaderError(f"this state was saved with {key} {state[key]!r}, but the loader has {ours!r}")
        position = Position(*(whole_number(f"the state's {key}", state[key], 0) for key in Position._fields))
        if position.consumed > self._order.length:
            raise LoaderError(f"this state has consumed {position.consumed} of only {self._order.length} episodes")
        self._position, self._restored = position, True

    def close(self) -> None:
        """Stop the worker processes now, instead of when the loader is collected. A later loop starts new ones."""
        self._prefetcher.close()

    def _schedule(self) -> Schedule:
        # Asked afresh each time, since the process group may be set up after the loader.
        distributed = dist.is_available() and dist.is_initialized()
        rank, world_size = self._placement or ((dist.get_rank(), dist.get_world_size()) if distributed else (0, 1))
        schedule = Schedule(self._order.length, self.batch_size, rank, world_size, self.steps)
        if not schedule.steps_per_cycle:
            raise LoaderError(
                f"{' and '.join(source.uri for source in self.sources)}: {self._order.length} episodes are fewer than "
                f"one global batch (batch size {self.batch_size} × world size {world_size})"
            )
        return schedule


def _given_placement(rank: int | None, world_size: int | None) -> tuple[int, int] | None:
    if rank is None and world_size is None:
        return None
    if rank is None or world_size is None:
        raise LoaderError("give both rank and world_size, or neither")
    rank, world_size = whole_number("rank", rank, 0), whole_number("world_size", world_size, 1)
    if rank >= world_size:
        raise LoaderError(f"rank {rank} does not exist in a world of size {world_size}")
    return rank, world_size
