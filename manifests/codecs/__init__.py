"""The shard formats. Each stores its values plainly and says where they lie, so one reader serves them all."""

import importlib
from collections.abc import Iterable
from typing import NamedTuple

from manifests.episode import Episode
from manifests.schema import Format, Span
from manifests.spool import Spool

ZARR_ARRAYS = ("x", "y", "missing", "omega")
# What follows a shard's path, for each of its files. A span's `file` is a position here.
FILES: dict[Format, tuple[str, ...]] = {
    "parquet": ("",),
    "zarr": (*(f"/{name}/{key}" for name in sorted(ZARR_ARRAYS) for key in ("c/0", "zarr.json")), "/zarr.json"),
}


class Placement(NamedTuple):
    """A `Group` that has no checksum yet."""

    spans: list[Span]
    x: int
    y: int
    missing: int
    omega: int


class Encoded(NamedTuple):
    """A shard's files, in the order of FILES, and where each group lies in them."""

    files: list[Spool]
    placements: list[Placement]
    mask_padding: int = 1


def encode(format: Format, groups: Iterable[list[Episode]]) -> Encoded:
    return importlib.import_module(f"{__name__}.{format}").encode(groups)
