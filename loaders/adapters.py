"""An `EpisodeLoader`'s batches in the forms that known trainers take, so that they run unmodified."""

from collections.abc import Iterator
from typing import Any

from torch import Tensor

from loaders.batch import Batch
from loaders.errors import LoaderError, whole_number
from loaders.loader import EpisodeLoader
from manifests.release import uniform_batch_sizes


class _Adapter:
    """These trainers have one loss, no use for NaN, and cut several episodes at one row."""

    def __init__(self, loader: EpisodeLoader) -> None:
        if loader.nan:
            raise LoaderError("this trainer skips or fails on batches with NaN: leave out nan=True")
        self.loader = loader
        self._kinds: set[bool] = set()

    def _batches(self) -> Iterator[Batch]:
        for batch in self.loader:
            self._kinds.update(map(bool, batch.n_classes.tolist()))
            if len(self._kinds) > 1:
                raise LoaderError("this trainer takes one kind of task, but got both classification and regression")
            yield batch

    def _sizes_that_work(self) -> str:
        return ", ".join(map(str, uniform_batch_sizes(self.loader.block)))


class PFNBatches(_Adapter):
    """The `prior` argument of TFM-Playground's and nanoTabPFN's `train`."""

    def __init__(self, loader: EpisodeLoader) -> None:
        super().__init__(loader)
        if loader.block % loader.batch_size:
            raise LoaderError(
                f"this trainer splits a whole batch at one row, which a batch size of {loader.batch_size} would get "
                f"wrong with blocks of {loader.block}; these sizes work: {self._sizes_that_work()}"
            )

    @property
    def num_steps(self) -> int:
        return len(self.loader)

    def __len__(self) -> int:
        return len(self.loader)

    def __iter__(self) -> Iterator[dict[str, Any]]:
        for batch in self._batches():
            y = batch.y.float()
            yield {"x": batch.x, "y": y, "target_y": y, "train_test_split_index": batch.split}


class TabICLBatches(_Adapter):
    """The `dataloader` of TabICL's `Trainer`: (X, y, d, seq_lens, train_sizes) without end, like its own prior.

    That trainer needs one split only within a micro-batch, so a batch may span blocks if its micro-batches do not.
    """

    def __init__(self, loader: EpisodeLoader, micro_batch_size: int | None = None) -> None:
        super().__init__(loader)
        size = loader.batch_size
        micro = size if micro_batch_size is None else min(size, whole_number("micro_batch_size", micro_batch_size, 1))
        if loader.block % size and (loader.block % micro or size % micro):
            raise LoaderError(
                f"TabICL needs one split in each micro-batch, which batches of {size} cut into {micro}s would break "
                f"with blocks of {loader.block}; these micro-batch sizes work, in a batch of any multiple: "
                f"{self._sizes_that_work()}"
            )

    def __iter__(self) -> Iterator[tuple[Tensor, Tensor, Tensor, Tensor, Tensor]]:
        while True:
            for batch in self._batches():
                if len(batch) != self.loader.batch_size:  # its ranks would disagree on when to exchange gradients
                    raise LoaderError("TabICL needs whole batches: resume at a divisor of the saved batch size")
                yield batch.x, batch.y.float(), batch.n_features, batch.n_rows, batch.n_support
