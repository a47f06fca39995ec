"""A release as a map-style dataset, for your own `DataLoader`."""

from concurrent.futures import ThreadPoolExecutor

from torch.utils.data import Dataset

from loaders.reading import fetch
from loaders.sources import EpisodeSource, SourceLike, concurrency, open_source
from manifests import Episode


class EpisodeDataset(Dataset[Episode]):
    """Episodes by index. Pass `collate_fn=loaders.collate` to the `DataLoader`.

    Args:
        source: A path, a URI, an open release, a part of one, or `factory.stream(...)`.
    """

    def __init__(self, source: SourceLike) -> None:
        self.source = open_source(source)

    def __len__(self) -> int:
        return len(self.source)

    def __getitem__(self, index: int) -> Episode:
        return self.__getitems__([index])[0]

    def __getitems__(self, indices: list[int]) -> list[Episode]:
        """A `DataLoader` asks for a whole batch here, so neighbours are read together."""
        valid = range(len(self))
        keys = [(0, valid[index]) for index in indices]
        with ThreadPoolExecutor(concurrency(self.source)) as threads:
            return fetch([self.source], keys, _read, threads if self.source.remote else None)


def _read(source: EpisodeSource, start: int, stop: int) -> list[Episode]:
    return source.read(start, stop)
