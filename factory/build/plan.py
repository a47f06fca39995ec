"""Decides what a build will write, and where. Nothing here writes."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, get_args

from factory.build.code.bundle import CODE, USER_CODE
from factory.build.folder import Folder, read_folder
from factory.build.layout import MAX_FIRST_SHARD_BYTES, choose_layout, cut_shards, largest_episode, total_bytes
from factory.build.provenance import generator_identity
from factory.errors import FactoryError, suggestion
from factory.prior.streams import MAX_SEED
from factory.words import size
from manifests.locations import open_storage
from manifests.schema import MAX_EPISODES, MAX_SHARD_BYTES, Format, Generator, Manifest, Place, Spec
from manifests.storage import Storage

if TYPE_CHECKING:
    from factory.recipes import Recipe

MIN_SHARD_BYTES = 10_000  # less is surely a slip, such as 64 for 64MB


@dataclass(frozen=True)
class Plan:
    recipe: "Recipe"
    spec: Spec
    episodes: int
    shards: list[Place]
    storage: Storage
    folder: Folder
    generator: Generator  # the installed one, where `spec` holds the one that began the release
    private_code: bool = False  # whether to leave the user's source out

    def estimate_bytes(self, shards: Sequence[Place] | None = None) -> int:
        """The size of the release, or of those shards' share of it."""
        wanted = self.episodes if shards is None else count_episodes(shards)
        return total_bytes(self.recipe.shape, self.spec.seed, self.episodes) * wanted // self.episodes

    def shards_to_make(self) -> list[Place]:
        """Those that no build has stored. Damage, which only reading every shard would find, may add to them."""
        return [place for place in self.shards if place not in self.folder.shard_manifests]

    def again(self) -> "Plan":
        """The plan for the same release, given what its location holds now."""
        wanted = self.spec.model_copy(update={"generator": self.generator})
        return _plan_in(self.storage, self.recipe, wanted, self.episodes, None, self.private_code)


def count_episodes(shards: Sequence[Place]) -> int:
    return sum(len(place.indices) for place in shards)


def plan_release(
    recipe: "Recipe",
    n: int,
    out: str | os.PathLike[str] | None = None,
    seed: int = 0,
    format: Format = "parquet",
    *,
    shard_bytes: int | None = None,
    private_code: bool = False,
    original: Manifest | None = None,
) -> Plan:
    """What `build_release` would do.

    Args:
        recipe: As for `build_release`, and likewise `n`, `out`, `seed`, `format`, `shard_bytes` and `private_code`.
        original: A release that this one remakes, and whose layout it takes.
    """
    if format not in get_args(Format):
        raise FactoryError(f"unknown format {format!r}: {suggestion(format, get_args(Format))}")
    if not 0 <= seed <= MAX_SEED:
        raise FactoryError(f"the seed must be between 0 and {MAX_SEED}")
    if not 1 <= n <= MAX_EPISODES:
        raise FactoryError(f"a release holds from 1 to {MAX_EPISODES:,} episodes, not {n:,}")
    if shard_bytes is not None and not MIN_SHARD_BYTES <= shard_bytes <= MAX_SHARD_BYTES:
        limits = f"{size(MIN_SHARD_BYTES)} to {size(MAX_SHARD_BYTES)}"
        raise FactoryError(f"a shard's size is from {limits}, not {size(shard_bytes)}")
    shard_size, group_size = (original.shard_size, original.group_size) if original else choose_layout(recipe)
    if shard_size > 1 and shard_size * largest_episode(recipe.shape) > MAX_FIRST_SHARD_BYTES:
        limit = f"{MAX_FIRST_SHARD_BYTES >> 20} MiB"
        raise FactoryError(f"first shards of {shard_size:,} such episodes are past the limit of {limit}")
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
        shard_bytes=shard_bytes,
    )
    default = "releases/" + re.sub(r"[^\w-]+", "-", f"{recipe.name}-seed{seed}")
    return _plan_in(open_storage(default if out is None else out), recipe, spec, n, original, private_code)


def _plan_in(
    storage: Storage, recipe: "Recipe", wanted: Spec, n: int, original: Manifest | None, private_code: bool
) -> Plan:
    folder = read_folder(storage, wanted, n)
    if private_code and (stored := [path for path in storage.sizes(CODE) if path.endswith(USER_CODE)]):
        raise FactoryError(
            f"{storage.locate(stored[0])} holds your code already: to keep it private, choose another folder"
        )
    spec = folder.spec or wanted
    copied = list(map(original.place_of, original.shards)) if original and original.format == spec.format else []
    shards = cut_shards(spec, recipe.shape, n, list(folder.published) or copied, folder.version_sizes)
    # What one version kept private, a later one or a copy must not publish because an option was forgotten.
    was_private = any(other and other.code and not other.code.user_code for other in (folder.finished, original))
    return Plan(recipe, spec, n, shards, storage, folder, wanted.generator, private_code or was_private)
