"""The MLP mechanism: a dense layer with random weights."""

from factory.prior.draws import Draws, Floats
from factory.prior.knobs import log_uniform, mixture, uniform
from factory.prior.registry import register
from factory.prior.scm.activations import ACTIVATIONS, activate
from factory.prior.scm.layered import LayeredFamily
from factory.prior.scm.linear import fan_in_knob, mix
from factory.prior.scm.model import Mechanism


@register
class Mlp(Mechanism):
    name = "mlp"
    position = 10

    gain: float = log_uniform(0.1, 10, default=(0.5, 2))
    sparsity: float = uniform(1, 8, default=(1, 2.5))
    fan_in: int = fan_in_knob()
    activations: dict[str, float] = mixture(
        *ACTIVATIONS,
        default={
            "identity": 3,
            "tanh": 3,
            "relu": 2,
            "leaky_relu": 2,
            "elu": 2,
            "silu": 2,
            "softplus": 2,
            "exp": 2,
            "sine": 1,
            "abs": 1,
            "square": 1,
            "sign": 1,
            "bump": 1,
        },
    )

    def __call__(self, inputs: Floats, width: int, draws: Draws) -> Floats:
        return activate(mix(inputs, width, draws, self.sparsity, self.fan_in), self.activations, self.gain, draws)


@register
class MlpFamily(LayeredFamily):
    name = mechanism = "mlp"
    position = 10
