"""The order of episodes: a pure function of the sources, the seed and the cycle (one pass over the data).

Any position is computed directly, so neither a late resume nor a huge release costs anything.
Blocks stay whole and aligned, which is why a batch size that divides the block sees one shape.
So do row blocks, which is why a global batch that divides the row block sees one row count.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from functools import lru_cache
from hashlib import blake2b
from typing import Any, Final, Literal, TypeAlias

from loaders.errors import LoaderError
from loaders.mix import Mix
from loaders.rows import row_block
from loaders.selection import round_up
from loaders.sources import EpisodeSource, Part, shards_grow
from manifests.release import ENDLESS
from manifests.schema import GROWTH_DIVISOR

ORDER_VERSION = 1  # saved states hold positions in the order, so any change to it must raise this
WINDOW_SHARDS = 8
MOST_GROWTH = 16
AFTER_RAMP: Final = "after the ramp"  # the first cycle starts with the ramp in order, and all else is shuffled

Shuffle: TypeAlias = bool | Literal["after the ramp"]


def _permute(items: Iterable[int], size: int, key: str) -> Iterator[int]:
    """Where the permutation of range(size) named by `key` sends each item."""
    # A Feistel network on the smallest square that holds `size`, repeated until it lands inside the range.
    side = math.isqrt(size - 1) + 1
    rounds: list[tuple[str, dict[int, int]]] = [(f"{key}/{number}/", {}) for number in range(4)]
    for item in items:
        while True:
            left, right = divmod(item, side)
            for name, noise in rounds:
                if right not in noise:
                    noise[right] = int.from_bytes(blake2b(f"{name}{right}".encode(), digest_size=8).digest())
                left, right = right, (left + noise[right]) % side
            item = left * side + right
            if item < size:
                break
        yield item


@lru_cache(maxsize=256)  # every block of a shard asks where that shard went
def permuted(item: int, size: int, key: str) -> int:
    return next(_permute([item], size, key))


@lru_cache(maxsize=64)  # every batch of a block asks for it
def _shuffled_block(slot: int, length: int, key: str, block: int, group: int, shard_blocks: int) -> list[int]:
    """The episodes of the block that a shuffle of `length` puts at `slot`, with its groups permuted."""
    first = _block_at(slot, length // block, key, shard_blocks) * block
    size = min(block, length - first)
    groups = size // group
    places = _permute(range(groups), groups, f"{key}/block{slot}") if groups > 1 else range(groups)
    indices = [first + place * group + offset for place in places for offset in range(group)]
    return [*indices, *range(first + len(indices), first + size)]


def _block_at(slot: int, blocks: int, key: str, shard_blocks: int) -> int:
    if slot == blocks:
        return slot  # a short block stays last: anywhere else it would push later batches across two blocks
    window = WINDOW_SHARDS * shard_blocks
    first = slot - slot % window
    slot = first + permuted(slot - first, min(window, blocks - first), f"{key}/window{first}")
    place, offset = divmod(slot, shard_blocks)
    shards = blocks // shard_blocks
    shard = permuted(place, shards, f"{key}/shards") if place < shards else place
    return shard * shard_blocks + offset


@lru_cache(maxsize=256)  # every batch of a turn asks for it, and fractions are slow
def _rounded(numerator: int, denominator: int) -> int:
    return round(Fraction(numerator, denominator))


def _pieces(start: int, stop: int, size: int) -> Iterator[tuple[int, int, int]]:
    """Cut start..stop at the multiples of `size`: each unit's number, and the bounds within it."""
    for unit in range(start // size, (stop - 1) // size + 1):
        yield unit, max(start - unit * size, 0), min(stop - unit * size, size)


def _shuffled_shard_size(source: EpisodeSource) -> int:
    """The neighbours that a shuffle keeps together, so that a shard's index is not read for only a few of its episodes.

    It follows from the length and the recipe. Where the files were really cut must not change the order.
    """
    growth = len(source) // (GROWTH_DIVISOR * source.shard_size) if shards_grow(source) else 1
    return source.shard_size * min(max(growth, 1), MOST_GROWTH)


class SourceOrder:
    """One source's order. Shuffling permutes shards, then blocks in a window of shards, then groups in a block."""

    def __init__(self, source: EpisodeSource, key: str, shuffle: Shuffle) -> None:
        self._shuffle, self._key, self._length = shuffle, key, len(source)
        self._block, self._group = source.block, math.gcd(source.group_size, source.block)
        if (sharing_rows := row_block([source])) > source.block:  # shuffle row blocks, and the blocks within each
            self._block, self._group = sharing_rows, source.block
        self._by_shape = None
        if isinstance(source, Part) and source.by_shape is not None:
            # Its runs of one shape have many lengths, and shuffling inside a block would break them up.
            self._by_shape, self._block, self._group = source.by_shape, source.whole.block, source.whole.block
        self._shard_blocks = max(1, _shuffled_shard_size(source) // self._block)
        self._ramp = round_up(source.ramp, self._block) if shuffle == AFTER_RAMP else 0

    def indices(self, cycle: int, start: int, stop: int) -> list[int]:
        """The source's episodes at positions start..stop of a cycle."""
        if not self._shuffle:
            return list(range(start, stop))
        ramp = 0 if cycle else self._ramp
        indices = list(range(start, min(stop, ramp)))
        if stop > ramp:
            length, key = self._length - ramp, f"{self._key}/{cycle}"
            for slot, low, high in _pieces(max(start - ramp, 0), stop - ramp, self._block):
                block = _shuffled_block(slot, length, key, self._block, self._group, self._shard_blocks)
                indices += [ramp + index for index in block[low:high]] if ramp else block[low:high]
        return indices if self._by_shape is None else self._by_shape[indices].tolist()


class Order:
    """A mix's order. Its sources take turns of one row block, and each goes through its cycles at its own pace."""

    def __init__(self, mix: Mix, seed: int, shuffles: Sequence[Shuffle]) -> None:
        self.sources = mix.sources
        self.name = " and ".join(source.uri for source in self.sources)
        self.block = math.gcd(*(source.block for source in self.sources))
        self._turn = row_block(self.sources)
        self._orders = [SourceOrder(source, f"{seed}/{at}", shuffles[at]) for at, source in enumerate(self.sources)]
        self._turns = [len(source) // self._turn for source in self.sources]
        self._shares_of_rest = [
            (share / sum(mix.shares[at:])).as_integer_ratio() for at, share in enumerate(mix.shares)
        ]
        self._mixed = len(self.sources) > 1
        self.length = sum(self._turns) * self._turn if self._mixed else len(self.sources[0])
        self.endless = any(len(source) == ENDLESS for source in self.sources)
        if self._mixed and 0 in self._turns:
            short = self.sources[self._turns.index(0)]
            raise LoaderError(f"{short.uri} has {len(short)} episodes, but a mix draws {self._turn} at a time")
        self.identity: dict[str, Any] = {
            "releases": [source.digest for source in self.sources],
            "weights": [str(share) for share in mix.shares],
            "seed": seed,
            "shuffle": list(shuffles),
            "order_version": ORDER_VERSION,
        }

    @property
    def stages(self) -> list["Order"]:
        """As in a `StagedOrder`: it is its own only stage."""
        return [self]

    def episodes(self, cycle: int, start: int, stop: int) -> list[tuple[int, int]]:
        """The source number and episode index at positions start..stop of a cycle."""
        if not self._mixed:
            return [(0, index) for index in self._orders[0].indices(cycle, start, stop)]
        found: list[tuple[int, int]] = []
        for turn, low, high in _pieces(start, stop, self._turn):
            number, taken = self._whose(cycle * sum(self._turns) + turn)
            own_cycle, slot = divmod(taken, self._turns[number])
            indices = self._orders[number].indices(own_cycle, slot * self._turn + low, slot * self._turn + high)
            found += [(number, index) for index in indices]
        return found

    def _whose(self, turn: int) -> tuple[int, int]:
        """The source that takes this turn, and how many it has taken before."""
        # Each source takes an evenly spaced share of the turns that the sources before it leave.
        for number, (part, whole) in enumerate(self._shares_of_rest[:-1]):
            taken = _rounded(turn * part, whole)
            if _rounded((turn + 1) * part, whole) > taken:
                return number, taken
            turn -= taken
        return len(self.sources) - 1, turn
