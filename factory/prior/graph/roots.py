"""The random points from which a node without parents starts."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from factory.prior.draws import Floats
from factory.prior.graph.sampler import Sampler


class Noise(NamedTuple):
    """Each maps a count to [count, points] independent draws."""

    uniform: Callable[[int], Floats]
    normal: Callable[[int], Floats]


def _normal(width: int, noise: Noise, sampler: Sampler) -> Floats:
    return noise.normal(width)


def _cube(width: int, noise: Noise, sampler: Sampler) -> Floats:
    return 2 * noise.uniform(width) - 1


def _ball(width: int, noise: Noise, sampler: Sampler) -> Floats:
    points = noise.normal(width)
    points *= noise.uniform(1) ** (1 / width) / np.sqrt(np.square(points).sum(axis=0) + 1e-20)
    return points


def _correlated(width: int, noise: Noise, sampler: Sampler) -> Floats:
    independent = _cube if sampler.flip("correlated_cube", 0.5) else _normal
    return np.dot(sampler.normal(width, width) * sampler.weights(1, width), independent(width, noise, sampler))


# Each gives [width, points].
ROOTS = {"normal": _normal, "cube": _cube, "ball": _ball, "correlated": _correlated}
