"""The loader for PyTorch."""

from collections.abc import Iterator

import torch

from loaders.batch import Arrays
from loaders.errors import LoaderError
from loaders.loader import BaseLoader
from loaders.mix import Mix
from loaders.pytorch.batch import Batch
from loaders.pytorch.devices import on_device
from loaders.pytorch.skipping import Skippable
from loaders.schedule import Step
from loaders.sources import SourceLike
from loaders.stages import Stages


class EpisodeLoader(BaseLoader[Batch], Skippable):
    """Reads a source as batches of tensors. One loop over it is one epoch.

    Args:
        source: A path, a URI, an open release, a part of one, `factory.stream(...)`, a `Mix` or `Stages`.
        batch_size: Episodes per step on each rank. A size that divides the block gives one shape and split.
        seed: Seeds the shuffle. It must be the same on all ranks.
        num_workers: The most threads that read local files at once, with 0 the same as 1. Small tables use only one.
        device: Where batches are delivered. Copies to CUDA overlap the training step.
        rank: With `world_size`, overrides what `torch.distributed` or `torchrun` says.
        world_size: The number of ranks.
        steps: Batches per epoch, cycling through the data as needed; `math.inf` never ends. By default, one pass.
        shuffle: By default everything is shuffled, except a curriculum's ramp on the first pass.
        nan: Give missing cells as NaN instead of their imputed values.
        same_rows: Refuse steps whose episodes would differ in rows. By default, if the recipe sets a `row_block`.
    """

    def __init__(
        self,
        source: SourceLike | Mix | Stages,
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
        same_rows: bool | None = None,
    ) -> None:
        self.device = None if device is None else torch.device(device)
        if self.device is not None and self.device.type == "cuda" and not torch.cuda.is_available():
            raise LoaderError(f"the device is {self.device}, but PyTorch finds no CUDA device")
        super().__init__(
            source,
            batch_size,
            seed,
            num_workers,
            rank,
            world_size,
            steps=steps,
            shuffle=shuffle,
            nan=nan,
            same_rows=same_rows,
        )

    def _deliver(self, read: Iterator[tuple[Step, Arrays]]) -> Iterator[tuple[Step, Batch]]:
        return on_device(((step, Batch.from_arrays(arrays)) for step, arrays in read), self.device)
