"""All of the loader that imports torch."""

from loaders.pytorch.adapters import KumoBatches, NanoTabICLBatches, PFNBatches, TabICLBatches
from loaders.pytorch.batch import Batch, collate
from loaders.pytorch.dataset import EpisodeDataset
from loaders.pytorch.loader import EpisodeLoader

__all__ = [
    "Batch",
    "EpisodeDataset",
    "EpisodeLoader",
    "KumoBatches",
    "NanoTabICLBatches",
    "PFNBatches",
    "TabICLBatches",
    "collate",
]
