"""Where a release is cut into shards and groups. The cuts follow from the recipe and the seed, never from `--n`."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from factory.errors import FactoryError
from manifests.codecs import FILES
from manifests.schema import GROWTH_DIVISOR, MAX_SHARD_EPISODES, MAX_SHARDS, Place, Spec

if TYPE_CHECKING:
    from factory.prior.shapes import ShapeRanges
    from factory.recipes import Recipe

FIRST_SHARD_BYTES = 64 << 20  # a shard or group is larger than its bound only if one episode is
MAX_FIRST_SHARD_BYTES = 128 << 20
GROUP_BYTES = 1 << 20
BYTES_PER_FILE = 100_000_000  # on average, over a full shard's files. So 8 TB take fewer than 100,000
_FEATURES_PER_SHARD = 1 << 20  # a shard's manifest and index grow with its features, and are read whole
_GROUP_SIZES = (4, 5, 6, 3, 7, 2, 1)  # best first
_RECORD_BYTES = 3000  # an episode's ω, which is stored twice, and its other metadata
_EPISODES_AT_ONCE = 1 << 18


def choose_layout(recipe: "Recipe") -> tuple[int, int]:
    """The episodes in each of a release's first shards, and in a group."""
    shape, largest = recipe.shape, largest_episode(recipe.shape)
    group = next((size for size in _GROUP_SIZES if shape.block % size == 0 and size * largest <= GROUP_BYTES), 1)
    # Log-uniform rows leave most shards far below their bound, so those get a higher one.
    most = min(recipe.maker.shard_episodes, (MAX_FIRST_SHARD_BYTES if shape.log_rows else FIRST_SHARD_BYTES) // largest)
    if shape.block <= most < shape.sharing_rows:  # an even share of the episodes that one step reads
        return max(size for size in range(shape.block, most + 1, shape.block) if shape.sharing_rows % size == 0), group
    unit = shape.sharing_rows if shape.sharing_rows <= most else group
    return max(most // unit, 1) * unit, group


def cut_shards(spec: Spec, shape: "ShapeRanges", episodes: int, kept: list[Place], ends: Iterable[int]) -> list[Place]:
    """The shards of a release of `episodes`, of which the first are those `kept`.

    A shard is cut in two wherever an earlier version `ends`, so that the version's last shard stays in use and no
    episode is stored twice. If that falls inside a group, the rest of the group is a shard of its own.
    """
    start, places = kept[-1].stop if kept else 0, list(kept)
    cuts = sorted({cut for end in ends for cut in (end, end + -end % spec.group_size)})
    for number, first, stop in _whole_shards(spec, shape, episodes) if start < episodes else ():
        if stop > (first := max(first, start)):
            inside = cuts[bisect_right(cuts, first) : bisect_left(cuts, stop)]
            places += [Place(number, *piece) for piece in pairwise([first, *inside, stop])]
        if len(places) > MAX_SHARDS:
            raise FactoryError(f"{episodes:,} episodes need over {MAX_SHARDS:,} shards: give a larger --shard-size")
    return places


def _whole_shards(spec: Spec, shape: "ShapeRanges", episodes: int) -> Iterator[Place]:
    """Each shard takes all that its limits allow.

    By default the first shards are small, so that a small build keeps every worker busy, and later ones grow.
    """
    grows = spec.shard_bytes is None
    unit = spec.shard_size if grows else spec.group_size
    most_bytes = spec.shard_bytes or BYTES_PER_FILE * (len(FILES[spec.format]) + 2)  # with the index and the manifest
    most_episodes = min(MAX_SHARD_EPISODES, _FEATURES_PER_SHARD // shape.features[1])
    number = first = known_from = 0
    bytes_before = np.zeros(1, np.int64)  # each episode, counted from episode `known_from`
    while first < episodes:
        if first + most_episodes >= known_from + len(bytes_before):
            sizes = episode_bytes(shape, spec.seed, first, min(first + _EPISODES_AT_ONCE, episodes + most_episodes))
            known_from, bytes_before = first, np.concatenate([[0], sizes.cumsum()])
        at = first - known_from
        fitting = int(bytes_before.searchsorted(bytes_before[at] + most_bytes, "right")) - 1 - at
        size = min(fitting, most_episodes, first // GROWTH_DIVISOR if grows else fitting)
        stop = first + max(size // unit, 1) * unit
        yield Place(number, first, min(stop, episodes))
        number, first = number + 1, stop


def episode_bytes(shape: "ShapeRanges", seed: int, first: int, stop: int) -> NDArray[np.int64]:
    """About what each of these episodes takes when it is stored."""
    first_block, offset = divmod(first, shape.block)
    shapes = shape.of_blocks(seed, first_block, -(-stop // shape.block) - first_block)
    return _table_bytes(shapes[:, 0], shapes[:, 1]).repeat(shape.block)[offset : offset + stop - first]


def total_bytes(shape: "ShapeRanges", seed: int, episodes: int) -> int:
    starts = range(0, episodes, _EPISODES_AT_ONCE)
    return sum(int(episode_bytes(shape, seed, at, min(at + _EPISODES_AT_ONCE, episodes)).sum()) for at in starts)


def largest_episode(shape: "ShapeRanges") -> int:
    return int(_table_bytes(*np.transpose(shape.largest_tables())).max())


def _table_bytes(rows: NDArray[np.int64], features: NDArray[np.int64]) -> NDArray[np.int64]:
    return rows * features * 33 // 8 + 4 * rows + 4 * features + _RECORD_BYTES
