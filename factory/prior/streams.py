"""Random generators for shapes, the baselines and studies. Each has a key, and none reads global state."""

import zlib

import numpy as np

MAX_SEED = 2**63 - 1


def keyed_rng(seed: int, name: str, index: int = 0, attempt: int = 0) -> np.random.Generator:
    """The generator that `name` owns for one attempt at one episode."""
    # Every key is four 32-bit words: keys of varying length can collide.
    key = (zlib.crc32(name.encode()), index >> 32, index & 0xFFFFFFFF, attempt)
    return np.random.Generator(np.random.PCG64(np.random.SeedSequence(seed, spawn_key=key)))
