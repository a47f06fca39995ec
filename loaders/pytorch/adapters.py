"""An `EpisodeLoader`'s batches in the forms that known trainers take, so that they run unmodified."""

from collections.abc import Iterator, Mapping
from typing import Any

from torch import Tensor

from loaders.errors import LoaderError, whole_number
from loaders.lightning import endless_length
from loaders.pytorch.batch import Batch
from loaders.pytorch.loader import EpisodeLoader
from loaders.pytorch.skipping import Skippable
from loaders.reading import Transform
from loaders.scaling import clipped_and_standardised
from manifests.release import uniform_batch_sizes


class _Adapter(Skippable):
    """What any adapter shares with its loader: the length, the epoch and the saved state."""

    endless = False  # whether a loop goes on from one epoch to the next
    transform: Transform | None = None  # what the trainer's own prior does to an episode

    def __init__(self, loader: EpisodeLoader) -> None:
        if not isinstance(loader, EpisodeLoader):
            raise LoaderError(f"an adapter takes an EpisodeLoader, not a {type(loader).__name__}")
        self.loader = self.adapted_loader = loader
        self._is_classification: set[bool] = set()

    def __len__(self) -> int:
        return endless_length() if self.endless else len(self.loader)

    def batches_behind(self) -> int:
        return self.loader.batches_behind(endless=self.endless)

    def set_epoch(self, epoch: int) -> None:
        self.loader.set_epoch(epoch)

    def state_dict(self) -> dict[str, Any]:
        return self.loader.state_dict()

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self.loader.load_state_dict(state)

    def _batches(self) -> Iterator[Batch]:
        """The loader's batches. A trainer has one loss, so they must all be of one kind of task."""
        for batch in self.loader.batches(self.transform, endless=self.endless):
            self._is_classification.update(map(bool, batch.n_classes.tolist()))
            if len(self._is_classification) > 1:
                raise LoaderError("this trainer takes one kind of task, but got both classification and regression")
            yield batch

    def _refuse_nan(self) -> None:
        if self.loader.nan:
            raise LoaderError("this trainer skips or fails on batches with NaN: leave out nan=True")

    def _sizes_that_work(self) -> str:
        return ", ".join(map(str, uniform_batch_sizes(self.loader.block)))


class PFNBatches(_Adapter):
    """The `prior` argument of TFM-Playground's and nanoTabPFN's `train`, scaled like the TabICL prior that they use.

    Args:
        loader: Its batch size must divide its block.
    """

    transform = staticmethod(clipped_and_standardised)

    def __init__(self, loader: EpisodeLoader) -> None:
        super().__init__(loader)
        self._refuse_nan()
        if loader.block % loader.batch_size:
            raise LoaderError(
                f"this trainer splits a whole batch at one row, which a batch size of {loader.batch_size} would get "
                f"wrong with blocks of {loader.block}; these sizes work: {self._sizes_that_work()}"
            )

    @property
    def num_steps(self) -> int:
        return len(self.loader)

    def __iter__(self) -> Iterator[dict[str, Any]]:
        for batch in self._batches():
            y = batch.y.float()
            yield {"x": batch.x, "y": y, "target_y": y, "train_test_split_index": batch.split}


class TabICLBatches(_Adapter):
    """The `dataloader` of TabICL's `Trainer`: (X, y, d, seq_lens, train_sizes) without end, like its own prior.

    That trainer needs one split only within a micro-batch, so a batch may span blocks if its micro-batches do not.

    Args:
        loader: Its batch size is the trainer's, per rank.
        micro_batch_size: The trainer's. By default a batch is one micro-batch.
    """

    endless = True
    transform = staticmethod(clipped_and_standardised)

    def __init__(self, loader: EpisodeLoader, micro_batch_size: int | None = None) -> None:
        super().__init__(loader)
        self._refuse_nan()
        size = loader.batch_size
        micro = size if micro_batch_size is None else min(size, whole_number("micro_batch_size", micro_batch_size, 1))
        if loader.block % size and (loader.block % micro or size % micro):
            raise LoaderError(
                f"TabICL needs one split in each micro-batch, which batches of {size} cut into {micro}s would break "
                f"with blocks of {loader.block}; these micro-batch sizes work, in a batch of any multiple: "
                f"{self._sizes_that_work()}"
            )

    def __iter__(self) -> Iterator[tuple[Tensor, Tensor, Tensor, Tensor, Tensor]]:
        for batch in self._batches():
            if len(batch) != self.loader.batch_size:  # its ranks would disagree on when to exchange gradients
                raise LoaderError("TabICL needs whole batches: resume at a divisor of the saved batch size")
            yield batch.x, batch.y.float(), batch.n_features, batch.n_rows, batch.n_support
