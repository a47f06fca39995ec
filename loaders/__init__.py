"""Reads releases as batches, for PyTorch or as NumPy arrays. torch is imported only with a name that needs it."""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from loaders.batch import NumpyBatch
from loaders.errors import LoaderError
from loaders.loader import NumpyLoader
from loaders.mix import Mix
from loaders.sources import Head, Select
from loaders.stages import Stages

if TYPE_CHECKING:
    from loaders.pytorch import (
        Batch,
        EpisodeDataset,
        EpisodeLoader,
        KumoBatches,
        NanoTabICLBatches,
        PFNBatches,
        TabICLBatches,
        collate,
    )

__all__ = [
    "Batch",
    "EpisodeDataset",
    "EpisodeLoader",
    "Head",
    "KumoBatches",
    "LoaderError",
    "Mix",
    "NanoTabICLBatches",
    "NumpyBatch",
    "NumpyLoader",
    "PFNBatches",
    "Select",
    "Stages",
    "TabICLBatches",
    "collate",
]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'loaders' has no attribute {name!r}")
    if find_spec("torch") is None:
        advice = "run pip install 'episode-factory[train]', or use NumpyLoader"
        raise ModuleNotFoundError(f"{name} needs torch: {advice}", name="torch")
    return getattr(import_module("loaders.pytorch"), name)
