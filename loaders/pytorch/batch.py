"""Episodes stacked into tensors."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, Self

import torch
from torch import Tensor

from loaders.batch import BaseBatch
from loaders.stacking import stack
from manifests import Episode


class Batch(BaseBatch[Tensor]):
    """A batch of PyTorch tensors."""

    def tensors(self) -> dict[str, Tensor]:
        """Every field, by name."""
        return {name: value for name, value in vars(self).items() if isinstance(value, Tensor)}

    def to(self, device: torch.device | str, non_blocking: bool = False) -> Self:
        """A copy on another device. The arguments are those of `Tensor.to`."""
        return self._map(lambda tensor: tensor.to(device, non_blocking=non_blocking))

    def pin_memory(self) -> Self:
        return self._map(Tensor.pin_memory)

    def _map(self, change: Callable[[Tensor], Any]) -> Self:
        return replace(self, **{name: change(tensor) for name, tensor in self.tensors().items()})

    _from_numpy = staticmethod(torch.from_numpy)  # type: ignore[assignment]

    def _arange(self, size: int) -> Tensor:
        return torch.arange(size, device=self.n_rows.device)


def collate(episodes: Sequence[Episode], *, nan: bool = False) -> Batch:
    """The `collate_fn` for a `DataLoader` over an `EpisodeDataset`.

    Args:
        episodes: The episodes of one batch.
        nan: Give missing cells as NaN instead of their imputed values.
    """
    return Batch.from_arrays(stack(episodes, nan=nan))
