"""Random linear maps, whose cost stays linear in the number of units."""

from collections.abc import Callable
from typing import Any

import numpy as np

from factory.prior.draws import Draws, Floats
from factory.prior.knobs import integer

BLOCK = 64  # units that share their choice of inputs


def fan_in_knob() -> Any:
    """The most units that one unit reads."""
    return integer(1, 5000, default=64)


def in_blocks(
    function: Callable[[Floats, int], Floats], inputs: Floats, width: int, fan_in: int, draws: Draws
) -> Floats:
    """Make `width` units a block at a time, each block from at most `fan_in` random inputs."""

    def block(size: int) -> Floats:
        if len(inputs) <= fan_in:
            return function(inputs, size)
        return function(inputs.take(draws.rng.permutation(len(inputs))[:fan_in], axis=0), size)

    if width <= BLOCK:
        return block(width)
    return np.concatenate([block(min(BLOCK, width - start)) for start in range(0, width, BLOCK)])


def mix(inputs: Floats, width: int, draws: Draws, sparsity: float = 1.0, fan_in: int | None = None) -> Floats:
    """Combine inputs with unit-length weight vectors: normal draws raised to `sparsity`, so that a few dominate."""

    def combine(sources: Floats, size: int) -> Floats:
        weights = draws.weights(size, len(sources))
        if sparsity != 1:
            weights = np.copysign(np.abs(weights) ** sparsity, weights)
        weights /= np.sqrt(np.vecdot(weights, weights) + 1e-30)[:, None]
        return weights @ sources

    return in_blocks(combine, inputs, width, fan_in or len(inputs), draws)
