"""Random linear maps, whose cost stays linear in the number of units."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from factory.prior.draws import Draws, Floats
from factory.prior.kernels import summing_kernel
from factory.prior.knobs import integer
from factory.prior.polynomials import exp2, log2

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
        return function(inputs.take(draws.permutation(len(inputs))[:fan_in], axis=0), size)

    if width <= BLOCK:
        return block(width)
    return np.concatenate([block(min(BLOCK, width - start)) for start in range(0, width, BLOCK)])


def mix(inputs: Floats, width: int, draws: Draws, sparsity: float = 1.0, fan_in: int | None = None) -> Floats:
    """Combine inputs with unit-length weight vectors: normal draws raised to `sparsity`, so that a few dominate."""

    def combine(sources: Floats, size: int) -> Floats:
        return unit_vectors(size, len(sources), draws, sparsity) @ sources

    return in_blocks(combine, inputs, width, fan_in or len(inputs), draws)


def unit_vectors(count: int, length: int, draws: Draws, sparsity: float = 1.0) -> Floats:
    """[count, length] normal draws, raised to `sparsity` with their signs kept, and scaled to a length of 1."""
    weights = draws.weights(count, length)
    _sharpen(weights, float(sparsity))
    return weights


@summing_kernel
def _sharpen(weights: Floats, sparsity: float) -> None:
    for vector in range(len(weights)):
        values, squares = weights[vector], 1e-60
        for place in range(len(values)):
            if sparsity != 1:
                values[place] = math.copysign(exp2(np.float32(sparsity) * log2(abs(values[place]))), values[place])
            squares += np.float64(values[place]) * values[place]
        scale = 1 / math.sqrt(squares)
        for place in range(len(values)):
            values[place] *= scale
