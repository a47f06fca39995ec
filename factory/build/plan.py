"""Decides what a build will write, and where. Nothing here writes."""

import os
import re
from bisect import insort
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, get_args

import numpy as np

from factory.build.folder import Folder, read_folder
from factory.build.provenance import generator_identity
from factory.build.tasks import Build, PlannedShard, find_shard
from factory.errors import FactoryError, suggestion
from factory.prior.streams import MAX_SEED
from manifests.locations import open_storage
from manifests.schema import MAX_SHARDS, Format, Generator, Spec
from manifests.storage import Storage

if TYPE_CHECKING:
    from factory.recipes import Recipe

SHARD_BYTES = 64 << 20  # a shard or group is larger than its bound only if one episode is
MAX_SHARD_BYTES = 128 << 20
GROUP_BYTES = 1 << 20
_GROUP_SIZES = (4, 5, 6, 3, 7, 2, 1)  # best first
_RECORD_BYTES = 3000  # an episode's ω, which is stored twice, and its other metadata
_BLOCKS_AT_ONCE = 1 << 18


@dataclass(frozen=True)
class Plan:
    recipe: "Recipe"
    spec: Spec
    episodes: int
    storage: Storage
    folder: Folder
    generator: Generator  # the installed one, where `spec` holds the one that began the release

    @property
    def shards(self) -> int:
        return self.spec.count_shards(self.episodes)

    def estimate_bytes(self, shards: Sequence[int] | None = None) -> int:
        """The size of the release, or of those shards' share of it."""
        block, total = self.spec.block, 0
        blocks = -(-self.episodes // block)
        for first in range(0, blocks, _BLOCKS_AT_ONCE):
            shapes = self.recipe.shape.of_blocks(self.spec.seed, first, min(_BLOCKS_AT_ONCE, blocks - first))
            counts = np.minimum(block, self.episodes - block * np.arange(first, first + len(shapes)))
            total += int(counts @ _episode_bytes(shapes[:, 0], shapes[:, 1]))
        wanted = self.episodes if shards is None else sum(len(self.indices(number)) for number in shards)
        return total * wanted // self.episodes

    def shards_to_make(self) -> list[int]:
        """Those that no build has stored. Damage, which only reading every shard would find, may add to them."""
        stored = self.folder.shard_manifests
        missing = [number for number in range(self.shards) if number not in stored]
        last = max((number for number in stored if number < self.shards), default=-1)
        if last >= len(self.folder.published):  # it may be the short last shard of a smaller build
            build = Build(self.storage, self.spec, self.episodes, self.recipe.model_dump_json())
            if isinstance(find_shard(build, PlannedShard(last, None, stored[last])), PlannedShard):
                insort(missing, last)
        return missing

    def indices(self, shard: int) -> range:
        return self.spec.indices(shard, self.episodes)


def plan_release(
    recipe: "Recipe",
    n: int,
    out: str | os.PathLike[str] | None = None,
    seed: int = 0,
    format: Format = "parquet",
    layout: tuple[int, int] | None = None,
) -> Plan:
    """`layout` is the episodes in a shard and in a group. It follows from the recipe, never from `n`."""
    if format not in get_args(Format):
        raise FactoryError(f"unknown format {format!r}: {suggestion(format, get_args(Format))}")
    if not 0 <= seed <= MAX_SEED:
        raise FactoryError(f"the seed must be between 0 and {MAX_SEED}")
    shard_size, group_size = layout or choose_layout(recipe)
    if shard_size > 1 and shard_size * _largest_episode(recipe) > MAX_SHARD_BYTES:
        raise FactoryError(f"shards of {shard_size:,} such episodes are past the limit of {MAX_SHARD_BYTES >> 20} MiB")
    if not 1 <= n <= MAX_SHARDS * shard_size:
        raise FactoryError(f"a release of this shape holds from 1 to {MAX_SHARDS * shard_size:,} episodes, not {n:,}")
    spec = Spec(
        format=format,
        name=recipe.name,
        seed=seed,
        recipe=recipe.model_dump(mode="json"),
        generator=generator_identity(recipe),
        ordered=recipe.ordered,
        lacks=recipe.maker.limitations,
        block=recipe.shape.block,
        shard_size=shard_size,
        group_size=group_size,
    )
    default = "releases/" + re.sub(r"[^\w-]+", "-", f"{recipe.name}-seed{seed}")
    storage = open_storage(default if out is None else out)
    folder = read_folder(storage, spec, n)
    return Plan(recipe, folder.spec or spec, n, storage, folder, spec.generator)


def choose_layout(recipe: "Recipe") -> tuple[int, int]:
    """The episodes in a shard and in a group."""
    shape, largest = recipe.shape, _largest_episode(recipe)
    group = next((size for size in _GROUP_SIZES if shape.block % size == 0 and size * largest <= GROUP_BYTES), 1)
    # Log-uniform rows leave most shards far below their bound, so those may use all that a shard can hold.
    most = min(recipe.maker.shard_episodes, (MAX_SHARD_BYTES if shape.log_rows else SHARD_BYTES) // largest)
    if shape.block <= most < shape.sharing_rows:  # an even share of the episodes that one step reads
        return max(size for size in range(shape.block, most + 1, shape.block) if shape.sharing_rows % size == 0), group
    unit = shape.sharing_rows if shape.sharing_rows <= most else group
    return max(most // unit, 1) * unit, group


def _largest_episode(recipe: "Recipe") -> int:
    return int(_episode_bytes(*np.transpose(recipe.shape.largest_tables())).max())


def _episode_bytes(rows: np.ndarray, features: np.ndarray) -> np.ndarray:
    return rows * features * 33 // 8 + 4 * rows + 4 * features + _RECORD_BYTES
