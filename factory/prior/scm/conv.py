"""The convolution mechanism: random kernels slide along the unit index, wrapping at its end."""

import numpy as np

from factory.prior.draws import Draws, Floats
from factory.prior.knobs import integer, log_uniform, mixture
from factory.prior.registry import register
from factory.prior.scm.activations import ACTIVATIONS, activate
from factory.prior.scm.layered import LayeredFamily
from factory.prior.scm.linear import unit_vectors
from factory.prior.scm.model import Mechanism


@register
class Conv(Mechanism):
    name = "conv"
    position = 30

    kernel: int = integer(1, 15, default=(3, 7))
    stride: int = integer(1, 4, default=(1, 2))
    gain: float = log_uniform(0.1, 10, default=(0.5, 2))
    activations: dict[str, float] = mixture(
        *ACTIVATIONS,
        default={
            "identity": 2,
            "tanh": 3,
            "relu": 2,
            "leaky_relu": 2,
            "elu": 2,
            "silu": 2,
            "softplus": 1,
            "sine": 1,
            "abs": 1,
        },
    )

    def __call__(self, inputs: Floats, width: int, draws: Draws) -> Floats:
        size = min(self.kernel, len(inputs))
        positions = min(-(-len(inputs) // self.stride), width)
        channels = -(-width // positions)
        padded = inputs.take(np.arange((positions - 1) * self.stride + size), axis=0, mode="wrap")
        unit, row = padded.strides
        windows = np.ndarray((positions, size, draws.rows), np.float32, padded, 0, (self.stride * unit, unit, row))
        outputs = (unit_vectors(channels, size, draws) @ windows).reshape(-1, draws.rows)[:width]
        return activate(outputs, self.activations, self.gain, draws)


@register
class ConvFamily(LayeredFamily):
    name = mechanism = "conv"
    position = 30
