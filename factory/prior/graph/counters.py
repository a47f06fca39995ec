"""Arrays of task-level random numbers, as SplitMix64 hashes of consecutive counters.

A graph draws some 100,000 weights. NumPy's generators make one after another, while these hashes run in SIMD.
"""

import math

import numpy as np

from factory.prior.draws import Floats
from factory.prior.graph.polynomials import cos_of_turns, fused_kernel, log2

u64 = np.uint64


@fused_kernel
def uniforms(start: int, count: int) -> Floats:
    """Draws from [0, 1)."""
    values = np.empty(count, np.float32)
    for place in range(count):
        values[place] = _two_uniforms(start + place)[0]
    return values


@fused_kernel
def normals(start: int, count: int) -> Floats:
    """Standard normal draws, by Box-Muller."""
    pairs = (count + 1) // 2
    values = np.empty((2, pairs), np.float32)
    for place in range(pairs):
        share, turns = _two_uniforms(start + place)
        radius = np.sqrt(np.float32(-2 * math.log(2)) * log2(np.float32(1) - share))
        values[0, place] = radius * cos_of_turns(turns)
        values[1, place] = radius * cos_of_turns(turns - np.float32(0.25))
    return values.reshape(-1)[:count]


@fused_kernel
def _two_uniforms(counter: int) -> tuple[np.float32, np.float32]:
    bits = u64(counter) * u64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> u64(30))) * u64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> u64(27))) * u64(0x94D049BB133111EB)
    bits ^= bits >> u64(31)
    step = np.float32(2**-24)
    return np.float32(np.int32(bits >> u64(40))) * step, np.float32(np.int32(bits & u64(0xFFFFFF))) * step
