"""A source without files, for tests of order and position that need many sizes."""

from dataclasses import dataclass, field, replace

import numpy as np
from torch.utils.data import IterableDataset

from manifests import Episode


@dataclass(eq=False)
class MemorySource:
    n: int
    block: int = 8
    shard_size: int = 16
    group_size: int = 4
    seed: int = 0
    ramp: int = 0
    generator: str = "oprior"
    remote: bool = False
    uri: str = "memory"
    reads: list = field(default_factory=list)

    @property
    def digest(self):
        return f"{self.seed}-{self.n}"

    def __len__(self):
        return self.n

    def read(self, start, stop):
        assert 0 <= start < stop <= self.n
        self.reads.append(range(start, stop))
        return [self.episode(index) for index in range(start, stop)]

    def episode(self, index):
        shape = index // self.block + self.seed
        rows, features = 12 + shape % 7, 1 + shape % 3
        missing = np.arange(rows * features).reshape(rows, features) % 5 == index % 5
        x = np.full((rows, features), index + 1, np.float32)
        types, imputation = ("count",) * features, ("mean",) * features
        return Episode(index, x, np.arange(rows) % 2, missing, 4 + shape % 5, 2, types, imputation, 0, "{}")


@dataclass(eq=False)
class RowBlocks(MemorySource):
    """The rows change with each row block, and the split and width with each block."""

    row_block: int = 12

    @property
    def shape_ranges(self):
        return {"rows": [9, 12], "row_block": self.row_block}

    def episode(self, index):
        episode, rows = super().episode(index), 9 + (index // self.row_block + self.seed) % 4
        return replace(episode, x=episode.x[:rows], y=episode.y[:rows], missing=episode.missing[:rows])


class Wrapped(IterableDataset):
    """How users put a loader under a `DataLoader`."""

    def __init__(self, loader):
        self.loader = loader

    def __iter__(self):
        return iter(self.loader)


def indices(batches):
    return [index for batch in batches for index in batch.index.tolist()]
