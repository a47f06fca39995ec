"""The randomness that one module may use in one attempt at an episode."""

import functools
from collections.abc import Iterable
from hashlib import blake2b
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.random.bit_generator import ISeedSequence
from numpy.typing import NDArray
from xxhash import xxh64_intdigest

from factory.prior import counters

Floats = NDArray[np.float32]
Indices = NDArray[np.intp]

_COUNTERS_PER_CALL = 1 << 36  # more than the cells of any array


def key_hash(key: str) -> int:
    """The 61 bits that belong to `key`. Three such numbers add up within a signed 64-bit integer."""
    return xxh64_intdigest(key.encode()) >> 3


def unit_draw(name: bytes, hashed_key: int) -> float:
    """The number in [0, 1) that belongs to `name` under a key."""
    return (xxh64_intdigest(name, hashed_key) >> 11) * 2**-53


@functools.cache
def _query_offset(salt: int) -> int:
    return key_hash(f"query/{salt}")


class _HashedSeed(ISeedSequence):
    """Seeds PCG64 from a name. `SeedSequence` is several times slower."""

    def __init__(self, key: str) -> None:
        self._key = key

    def generate_state(self, n_words: int, dtype: Any = np.uint32) -> NDArray[Any]:
        return np.frombuffer(blake2b(self._key.encode()).digest(), dtype, n_words)


class Draws:
    """Anything per row comes from `uniform` or `normal`. The other methods, and `rng`, make task-level choices.

    Support and query rows are filled from separate streams, so no query draw can reach a support row.
    The first `n_calibration` rows count as support until the episode is stored, and are then dropped.

    Args:
        key: Names the seed, episode, attempt and module. Every draw follows from it.
        rows: The table's rows, support first.
        n_support: How many of them are support.
        query_salt: Another value gives other query rows, and the same support and task.
        n_calibration: How many of the support rows are calibration rows.
    """

    def __init__(self, key: str, rows: int, n_support: int, query_salt: int = 0, n_calibration: int = 0) -> None:
        self.rows, self.n_support, self.n_calibration = rows, n_support, n_calibration
        self._key, self._query_offset = key, _query_offset(query_salt)
        # Each call takes a run of counters of its own, so its size does not move the draws after it.
        self._task_counter = key_hash(key)
        self._row_counter = self._task_counter + (1 << 61)

    @functools.cached_property
    def rng(self) -> np.random.Generator:
        """For task-level draws of any other law. It takes a few microseconds to open."""
        return np.random.Generator(np.random.PCG64(_HashedSeed(self._key)))  # type: ignore[arg-type]

    def uniform(self, count: int) -> Floats:
        """[count, rows] draws from [0, 1)."""
        return self._per_row(count, False)

    def normal(self, count: int) -> Floats:
        """[count, rows] standard normal draws."""
        return self._per_row(count, True)

    def weights(self, *shape: int) -> Floats:
        """Task-level standard normal draws."""
        return self._per_task(shape, True)

    def shares(self, *shape: int) -> Floats:
        """Task-level draws from [0, 1)."""
        return self._per_task(shape, False)

    def share(self) -> float:
        """One task-level draw from [0, 1)."""
        return counters.unit(self.reserve())

    def between(self, low: float, high: float, count: int) -> Floats:
        """Task-level uniform draws as [count, 1]: one for each column of a table."""
        values = np.empty((count, 1), np.float32)
        counters.fill_between(values, float(low), float(high), self.reserve())
        return values

    def signs(self, count: int, negative: float = 0.5) -> Floats:
        """Task-level ±1 as [count, 1]."""
        return np.copysign(1, self.between(-negative, 1 - negative, count))

    def below(self, high: int, *shape: int) -> Indices:
        """Task-level integers in [0, high)."""
        values = np.empty(shape, np.intp)
        counters.fill_below(values.ravel(), high, self.reserve())
        return values

    def shuffled(self, values: Indices) -> Indices:
        """`values`, put in a random order in place."""
        counters.shuffle(values, self.reserve())
        return values

    def permutation(self, count: int) -> Indices:
        """The integers below `count`, in a random order."""
        return self.shuffled(np.arange(count))

    def choose(self, weights: dict[str, float]) -> str:
        return weighted_name(weights, self.share())

    def choose_many(self, weights: Iterable[float], count: int) -> Indices:
        """`count` task-level positions among `weights`, each in proportion to its weight."""
        totals = np.array([*accumulate(weights)], float)
        return (totals / totals[-1]).searchsorted(self.shares(count), "right")

    def reserve(self) -> int:
        """The first of a run of task-level counters, for a kernel that draws from `counters` itself."""
        self._task_counter += _COUNTERS_PER_CALL
        return self._task_counter

    def _per_row(self, count: int, normal: bool) -> Floats:
        self._row_counter += _COUNTERS_PER_CALL
        values = np.empty((count, self.rows), np.float32)
        counters.fill(values, self.n_support, self._row_counter, self._row_counter + self._query_offset, normal)
        return values

    def _per_task(self, shape: tuple[int, ...], normal: bool) -> Floats:
        values = np.empty(shape, np.float32)
        counters.fill(values.reshape(1, values.size), values.size, self.reserve(), 0, normal)
        return values


def weighted_name(weights: dict[str, float], unit: float) -> str:
    """The name on which a draw from [0, 1) falls."""
    left = unit * sum(weights.values())
    for name, weight in weights.items():
        left -= weight
        if left < 0:
            return name
    return max(weights, key=weights.__getitem__)  # reached only through rounding
