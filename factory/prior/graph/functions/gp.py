"""A Gaussian process, by random Fourier features whose frequencies have a power-law tail."""

import math

import numpy as np

from factory.prior.columns import power
from factory.prior.draws import Floats
from factory.prior.graph.chunks import in_chunks
from factory.prior.graph.functions.base import NodeFunction
from factory.prior.graph.sampler import Sampler
from factory.prior.knobs import Span, fraction, integer, span
from factory.prior.polynomials import cos_of_turns, fused_kernel
from factory.prior.registry import register


@register
class FourierGp(NodeFunction):
    name = "graph_gp"
    fitted = False

    frequencies: int = integer(1, 1024, default=256)
    tail: Span = span(1.5, 100, default=(2, 20))  # a frequency f has the density (1 + f)^-tail; low is rough
    axis_aligned: float = fraction(default=0.5)  # the chance of a product of one kernel per input
    scale: Span = span(0.01, 100, default=(0.5, 10))  # of the inputs, for any other kernel

    def apply(self, x: Floats, width: int, sampler: Sampler) -> Floats:
        frequencies = self._frequencies(len(x), sampler)
        phases = sampler.uniform(self.frequencies)
        amplitudes = sampler.normal(width, self.frequencies)
        amplitudes *= self.frequencies**-0.5
        return in_chunks(lambda chunk: np.dot(amplitudes, _waves(np.dot(frequencies, chunk), phases)), x)

    def _frequencies(self, units: int, sampler: Sampler) -> Floats:
        """[frequencies, units], in radians."""
        tail = sampler.log_number("tail", self.tail)
        if sampler.flip("axis_aligned", self.axis_aligned):
            return _lomax(sampler.uniform(self.frequencies, units), tail)
        directions = sampler.normal(units, self.frequencies)
        lengths = np.sqrt(np.square(directions).sum(axis=0) + 1e-20)
        directions *= _lomax(sampler.uniform(self.frequencies), tail) / lengths
        stretch = sampler.normal(units, units)
        stretch *= sampler.log_number("gp_scale", self.scale) * sampler.weights(1, units)
        return np.dot(directions.T, stretch)


def _lomax(uniform: Floats, tail: float) -> Floats:
    return power(np.maximum(uniform, np.float32(1e-6)), 1 / (1 - tail)) - 1


@fused_kernel
def _waves(angles: Floats, phases: Floats) -> Floats:
    """cos(angle + 2π phase), in place."""
    for wave in range(len(angles)):
        phase = phases[wave]
        for row in range(angles.shape[1]):
            angles[wave, row] = cos_of_turns(angles[wave, row] * np.float32(0.5 / math.pi) + phase)
    return angles
