"""Random numbers as SplitMix64 hashes of consecutive counters.

NumPy's generators take microseconds to open, and make one number after another. These need no opening, and run in SIMD.
"""

import math

import numpy as np
from numpy.typing import NDArray

from factory.prior.kernels import kernel
from factory.prior.polynomials import cos_of_turns, fused_kernel, log2

f32, u64 = np.float32, np.uint64


@fused_kernel
def fill(out: NDArray[np.float32], split: int, start: int, other_start: int, normal: bool | np.bool_) -> None:
    """Fill each line of `out` with standard normal draws, or with uniform ones from [0, 1).

    A line's first `split` cells use the counters from `start`, and its others those from `other_start`.
    """
    length = out.shape[1]
    for side in range(2 * len(out)):
        line = side >> 1
        first, count, counter = (split, length - split, other_start) if side & 1 else (0, split, start)
        counter += line * length
        # A counter gives two draws, which go to the two halves. Unsigned indices let the loop vectorise.
        half = (count + 1) >> 1
        for place in range(half):
            bits = _hash(counter + place)
            one, other = f32(np.int32(bits >> u64(40))) * f32(2**-24), f32(np.int32(bits & u64(0xFFFFFF))) * f32(2**-24)
            if normal:  # Box-Muller
                radius = np.sqrt(f32(-2 * math.log(2)) * log2(f32(1) - one))
                one, other = radius * cos_of_turns(other), radius * cos_of_turns(other - f32(0.25))
            out[line, u64(first + place)] = one
            if half + place < count:
                out[line, u64(first + half + place)] = other


@kernel
def uniforms(start: int, count: int) -> NDArray[np.float32]:
    """Draws from [0, 1)."""
    values = np.empty((1, count), np.float32)
    fill(values, count, start, start, np.bool_(False))  # numba would compile `fill` again for a literal
    return values[0]


@kernel
def normals(start: int, count: int) -> NDArray[np.float32]:
    """Standard normal draws."""
    values = np.empty((1, count), np.float32)
    fill(values, count, start, start, np.bool_(True))
    return values[0]


@kernel
def fill_between(out: NDArray[np.float32], low: float, high: float, start: int) -> None:
    """Fill [count, 1] with uniform draws."""
    for place in range(len(out)):
        out[place, 0] = low + unit(start + place) * (high - low)


@kernel
def fill_below(out: NDArray[np.intp], high: int, start: int) -> None:
    """Fill `out` with integers from [0, high)."""
    for place in range(len(out)):
        out[place] = int(unit(start + place) * high)


@kernel
def shuffle(values: NDArray[np.intp], start: int) -> None:
    for place in range(1, len(values)):
        other = int(unit(start + place) * (place + 1))
        values[place], values[other] = values[other], values[place]


@kernel
def unit(counter: int) -> float:
    """One draw from [0, 1), in double precision."""
    return (_hash(counter) >> u64(11)) * 2.0**-53


@kernel
def _hash(counter: int) -> np.uint64:
    bits = u64(counter) * u64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> u64(30))) * u64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> u64(27))) * u64(0x94D049BB133111EB)
    return bits ^ (bits >> u64(31))
