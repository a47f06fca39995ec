"""A release as a map-style dataset, for your own `DataLoader`."""

from torch.utils.data import Dataset

from loaders.reading import fetch
from loaders.sources import SourceLike, open_source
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
        return fetch([self.source], keys, lambda source, start, stop: source.read(start, stop))
