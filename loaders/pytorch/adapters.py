"""An `EpisodeLoader`'s batches in the forms that known trainers take, so that they run unmodified."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from torch import Tensor

from loaders.errors import LoaderError, whole_number
from loaders.lightning import endless_length
from loaders.pytorch.batch import Batch
from loaders.pytorch.loader import EpisodeLoader
from loaders.pytorch.skipping import Skippable
from loaders.scaling import clipped_and_standardised, scaled_for_kumo, scaled_for_nanotabicl, scaled_for_tabicl
from loaders.selection import round_up
from loaders.stacking import Transform
from manifests.episode import COLUMN_TYPES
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

    def _whole_batches(self) -> Iterator[Batch]:
        for batch in self._batches():
            if len(batch) != self.loader.batch_size:  # ranks would disagree on when to exchange gradients
                raise LoaderError("this trainer needs whole batches: resume at a divisor of the saved batch size")
            yield batch

    def _refuse_several_splits(self) -> None:
        size, block = self.loader.batch_size, self.loader.block
        if block % size:
            raise LoaderError(
                f"this trainer splits a whole batch at one row, which a batch size of {size} would get "
                f"wrong with blocks of {block}; these sizes work: {self._sizes_that_work()}"
            )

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
        self._refuse_several_splits()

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
    transform = staticmethod(scaled_for_tabicl)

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
        for batch in self._whole_batches():
            yield batch.x, batch.y.float(), batch.n_features, batch.n_rows, batch.n_support


class NanoTabICLBatches(_Adapter):
    """What nanotabicl's `iter_batches` returns: micro-batches (x, y, n_train) without end.

    Args:
        loader: Its batch size is the trainer's micro-batch size, and must divide its block.
    """

    endless = True
    transform = staticmethod(scaled_for_nanotabicl)

    def __init__(self, loader: EpisodeLoader) -> None:
        super().__init__(loader)
        self._refuse_nan()
        self._refuse_several_splits()

    def __iter__(self) -> Iterator[tuple[Tensor, Tensor, int]]:
        for batch in self._batches():
            yield batch.x, batch.y.float(), batch.split


class KumoGroup(NamedTuple):
    """Tables with one row count and one split, under the names that Kumo's trainer reads."""

    x: Tensor  # float32 [tables, rows, features], where NaN is a missing cell
    y: Tensor  # [tables, rows]: int64 classes, or float32
    train_size: int
    categorical_mask: Tensor  # bool [tables, features]
    num_columns: Tensor  # int64 [tables]: the features that are not padding
    max_column_width: int  # what a compiled model pads the features to


class KumoBatches(_Adapter):
    """What Kumo's `PriorDataset` yields: a list of groups per step, without end, with one row count on all ranks.

    Args:
        loader: Its batch size is the trainer's per rank. `same_rows=False` on it lets row counts differ.
        group_size: The trainer's. It must divide the batch size and the block.
    """

    endless = True
    transform = staticmethod(scaled_for_kumo)

    def __init__(self, loader: EpisodeLoader, group_size: int) -> None:
        super().__init__(loader)
        self.group_size = whole_number("group_size", group_size, 1)
        if loader.batch_size % group_size:
            raise LoaderError(f"a batch of {loader.batch_size} cannot be cut into groups of {group_size}")
        if loader.block % group_size:
            raise LoaderError(
                f"Kumo splits a whole group at one row, which groups of {group_size} would get wrong with blocks of "
                f"{loader.block}; these group sizes work: {self._sizes_that_work()}"
            )
        if loader.same_rows is None:
            loader.same_rows = True

    def __iter__(self) -> Iterator[list[KumoGroup]]:
        for batch in self._whole_batches():
            yield [_kumo_group(group) for group in batch.micro_batches(self.group_size)]


def _kumo_group(group: Batch) -> KumoGroup:
    width = group.x.shape[2]
    padded_width = 100 if 96 < width <= 100 else round_up(width, 8)  # the few widths that it compiles for
    is_nominal = group.column_types == COLUMN_TYPES.index("nominal")
    return KumoGroup(
        group.x.contiguous(), group.y.contiguous(), group.split, is_nominal, group.n_features, padded_width
    )
