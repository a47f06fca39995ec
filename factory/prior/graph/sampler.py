"""The task-level draws of one graph. Settings that share a name are correlated, so each table has its own character."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from factory.prior.counters import normals, uniforms
from factory.prior.draws import Draws, Floats, Indices, weighted_name
from factory.prior.kernels import kernel
from factory.prior.knobs import Knobs, Span, span, switch
from factory.prior.polynomials import exp2, fused_kernel, log2
from factory.prior.registry import register


@register
class GraphDraws(Knobs):
    name = "graph_draws"

    concentration: Span = span(0.01, 1e6, default=(0.1, 1e4))  # of a setting's Beta; high keeps its values together
    weight_decay: Span = span(0.001, 20, default=(0.1, 6))  # the i-th largest weight is about i^-decay
    weight_noise: Span = span(1e-6, 20, default=(1e-4, 10))  # the deviation of the weights' logarithms
    corrected_choices: bool = switch(default=False)  # correlate choices too, as TabICLv2 meant to


class Sampler:
    """Draws each named setting from a Beta distribution whose mean and concentration are drawn once per name.

    Args:
        draws: The source of all randomness.
        part: Gives this task's knobs for a part of the SCM.
    """

    def __init__(self, draws: Draws, part: Callable[[type[Any]], Any]) -> None:
        self.draws, self.rng, self.n_support = draws, draws.rng, draws.n_support
        self.part = part
        self._knobs: GraphDraws = self.part(GraphDraws)
        self._counter = self.rng.bit_generator.random_raw() >> 2  # it stays within a signed 64-bit integer
        self._betas: dict[str, tuple[float, float]] = {}
        self._tastes: dict[str, dict[str, float]] = {}

    def share(self, name: str, count: int | None = None) -> Any:
        """A number in [0, 1], or `count` of them."""
        if name not in self._betas:
            mean = min(max(self.rng.random(), 1e-9), 1 - 1e-9)
            concentration = log_between(self._knobs.concentration, self.rng.random())
            self._betas[name] = mean * concentration, (1 - mean) * concentration
        return self.rng.beta(*self._betas[name], count)

    def number(self, name: str, ends: Span) -> float:
        return ends[0] + self.share(name) * (ends[1] - ends[0])

    def log_number(self, name: str, ends: Span) -> float:
        return log_between(ends, self.share(name))

    def integer(self, name: str, ends: Span) -> int:
        return int(min(self.number(name, (ends[0], ends[1] + 1)), ends[1]))

    def log_integer(self, name: str, ends: Span) -> int:
        return log_integer_between(ends, self.share(name))

    def choose(self, name: str, weights: dict[str, float]) -> str:
        if self._knobs.corrected_choices:
            if name not in self._tastes:
                tilts = Sampler(self.draws, self.part).weights(1, len(weights))[0].tolist()
                self._tastes[name] = {key: weights[key] * tilt for key, tilt in zip(weights, tilts, strict=True)}
            weights = self._tastes[name]
        return weighted_name(weights, self.rng.random())

    def flip(self, name: str, chance: float) -> bool:
        if self._knobs.corrected_choices:
            return self.choose(name, {"yes": chance, "no": 1 - chance}) == "yes"
        return self.rng.random() < chance

    def uniform(self, *shape: int) -> Floats:
        count = math.prod(shape)
        return uniforms(self._reserve(count), count).reshape(shape)

    def normal(self, *shape: int) -> Floats:
        count = math.prod(shape)
        return normals(self._reserve(count), count).reshape(shape)

    def weights(self, vectors: int, length: int) -> Floats:
        """[vectors, length] positive weights that follow a noisy power law, shuffled, with a mean square of 1."""
        if vectors == 1:  # NumPy draws a lone number several times faster than an array of one
            shares = np.array([[self.share("weight_decay")], [self.share("weight_noise")]])
        else:
            shares = np.array([self.share("weight_decay", vectors), self.share("weight_noise", vectors)])
        start = self._reserve(2 * vectors * length)
        return _power_laws(shares, *self._knobs.weight_decay, *self._knobs.weight_noise, length, start)

    def fitting_rows(self, x: Floats) -> int:
        """How many rows of [units, rows], from the first, a function may be fitted on."""
        return min(self.n_support, x.shape[1])

    def distinct(self, count: int, total: int) -> Indices:
        """Up to `count` different integers below `total`, in random order."""
        return _draw_distinct(min(count, total), total, self._reserve(count))

    def _reserve(self, count: int) -> int:
        """The first of `count` counters that nothing else will use."""
        self._counter += count
        return self._counter - count


def log_between(ends: Span, share: float) -> float:
    return ends[0] * (ends[1] / ends[0]) ** share


def log_integer_between(ends: Span, share: float) -> int:
    return int(min(log_between((ends[0], ends[1] + 1), share), ends[1]))


@kernel
def position(uniform: float, total: int) -> int:
    """The integer below `total` on which a draw from [0, 1) falls."""
    return int(np.float64(uniform) * total)


@kernel
def _draw_distinct(count: int, total: int, start: int) -> Indices:
    order, uniform = np.arange(total), uniforms(start, count)
    for place in range(count):
        other = place + position(uniform[place], total - place)
        order[place], order[other] = order[other], order[place]
    return order[:count]


@fused_kernel
def _power_laws(
    shares: NDArray[np.float64],
    least_decay: float,
    most_decay: float,
    least_noise: float,
    most_noise: float,
    length: int,
    start: int,
) -> Floats:
    """`shares` places each vector in the range of decays, and in that of noises."""
    decays, noises = shares[0], shares[1]
    vectors, cells = len(decays), len(decays) * length
    laws = normals(start, cells).reshape(vectors, length)
    uniform = uniforms(start + cells, cells).reshape(vectors, length)
    least_decay /= math.log(1 + length)  # so that the flattest law is as flat at any length
    for vector in range(vectors):
        share = min(max(1.2 * decays[vector] - 0.1, 0.0), 1.0)  # the two ends have a chance of their own
        decay = np.float32(least_decay * (most_decay / least_decay) ** share)
        noise = np.float32(least_noise * (most_noise / least_noise) ** noises[vector] / math.log(2))
        weights = laws[vector]
        for rank in range(length):
            weights[rank] = noise * weights[rank] - decay * log2(np.float32(rank + 1))
        largest = weights[0]
        for rank in range(length):
            largest = max(largest, weights[rank])
        for rank in range(length):
            weights[rank] = exp2(max(weights[rank] - largest, np.float32(-60)))
        squares = np.float32(0)
        for rank in range(length):
            squares += weights[rank] * weights[rank]
            other = position(uniform[vector, rank], rank + 1)
            weights[rank], weights[other] = weights[other], weights[rank]
        scale = np.float32(np.sqrt(length / squares))
        for rank in range(length):
            weights[rank] *= scale
    return laws
