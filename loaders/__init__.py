"""Streams releases into PyTorch."""

from loaders.adapters import PFNBatches, TabICLBatches
from loaders.batch import Batch, collate
from loaders.dataset import EpisodeDataset
from loaders.errors import LoaderError
from loaders.loader import EpisodeLoader
from loaders.sources import Head, Mix

__all__ = [
    "Batch",
    "EpisodeDataset",
    "EpisodeLoader",
    "Head",
    "LoaderError",
    "Mix",
    "PFNBatches",
    "TabICLBatches",
    "collate",
]
