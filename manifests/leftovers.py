"""Finds stored shards by their names, and removes those that would repeat a published episode."""

import re
from collections.abc import Container, Iterator

from manifests.schema import Place
from manifests.storage import Storage

_NAME = re.compile(r"([0-9]{6})-([0-9]{9})-([0-9]{9})-[0-9a-f]{16}\.(json|parquet|zarr)")


def stored_files(storage: Storage, top_folder: str) -> Iterator[tuple[Place, str]]:
    """The place and path of everything in data/, indexes/ or manifests/ that is named like a shard."""
    for folder in filter(str.isdecimal, storage.names(top_folder)):
        for name in storage.names(f"{top_folder}/{folder}"):
            if found := _NAME.fullmatch(name):
                yield Place(int(found[1]), int(found[2]), int(found[3]) + 1), f"{top_folder}/{folder}/{name}"


def find_leftovers(storage: Storage, episodes: int, listed: Container[str]) -> list[str]:
    """What unfinished builds stored for any of the first `episodes`, apart from the `listed` paths.

    A shard's manifest comes before its data, which is the order in which to delete them.
    """
    return [
        path
        for top_folder in ("manifests", "indexes", "data")
        for place, path in stored_files(storage, top_folder)
        if place.first < episodes and path not in listed
    ]
