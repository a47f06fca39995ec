"""The randomness that one module may use in one attempt at an episode."""

from functools import cached_property
from hashlib import blake2b
from typing import Any

import numpy as np
from numpy.random.bit_generator import ISeedSequence
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Indices = NDArray[np.intp]


def unit_draw(key: str) -> float:
    """The number in [0, 1) that belongs to `key`."""
    return int.from_bytes(blake2b(key.encode(), digest_size=6).digest()) / 2**48


class _HashedSeed(ISeedSequence):
    """Seeds PCG64 from a name. An episode opens dozens of streams, and `SeedSequence` is several times slower."""

    def __init__(self, key: str) -> None:
        self._key = key

    def generate_state(self, n_words: int, dtype: Any = np.uint32) -> NDArray[Any]:
        return np.frombuffer(blake2b(self._key.encode()).digest(), dtype, n_words)


def _generator(key: str) -> np.random.Generator:
    return np.random.Generator(np.random.PCG64(_HashedSeed(key)))  # type: ignore[arg-type]


class Draws:
    """`rng` makes task-level choices. Anything per row comes from `uniform` or `normal`.

    Those two fill the support and the query from separate streams, so no query draw can reach a support row.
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
        self._key, self._query_salt = key, query_salt

    @cached_property
    def rng(self) -> np.random.Generator:
        return _generator(self._key)

    @cached_property
    def _row_streams(self) -> tuple[np.random.Generator, np.random.Generator]:
        return _generator(f"{self._key}/support"), _generator(f"{self._key}/query/{self._query_salt}")

    def uniform(self, count: int) -> Floats:
        """[count, rows] draws from [0, 1)."""
        support, query = self._row_streams
        sides = (
            support.random((count, self.n_support), np.float32),
            query.random((count, self.rows - self.n_support), np.float32),
        )
        return np.concatenate(sides, axis=1)

    def normal(self, count: int) -> Floats:
        """[count, rows] standard normal draws, by Box-Muller: in SIMD it is three times as fast as NumPy's ziggurat."""
        pairs = (count + 1) // 2
        values = self.uniform(2 * pairs)
        radius, angle = values[:pairs], values[pairs:]  # worked on in place, since long tables outgrow the cache
        np.log(np.subtract(1, radius, out=radius), out=radius)
        np.sqrt(np.multiply(radius, -2, out=radius), out=radius)
        angle *= 2 * np.pi
        cosine = np.cos(angle)
        np.multiply(np.sin(angle, out=angle), radius, out=angle)
        radius *= cosine
        return values[:count]

    def weights(self, *shape: int) -> Floats:
        """Task-level standard normal draws."""
        return self.rng.standard_normal(shape, np.float32)

    def between(self, low: float, high: float, count: int) -> Floats:
        """Task-level uniform draws as [count, 1]: one for each column of a table."""
        return self.rng.random((count, 1), np.float32) * (high - low) + low

    def signs(self, count: int, negative: float = 0.5) -> Floats:
        """Task-level ±1 as [count, 1]."""
        return np.copysign(1, self.rng.random((count, 1), np.float32) - negative)

    def below(self, high: int, *shape: int) -> Indices:
        """Task-level integers in [0, high), without the several microseconds that `rng.integers` spends on checks."""
        return (self.rng.random(shape) * high).astype(np.intp)

    def choose(self, weights: dict[str, float]) -> str:
        return weighted_name(weights, self.rng.random())


def weighted_name(weights: dict[str, float], unit: float) -> str:
    """The name on which a draw from [0, 1) falls."""
    left = unit * sum(weights.values())
    for name, weight in weights.items():
        left -= weight
        if left < 0:
            return name
    return max(weights, key=weights.__getitem__)  # reached only through rounding
