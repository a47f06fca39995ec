"""The MLP mechanism: a dense layer with random weights."""

from factory.prior.draws import Draws, Floats
from factory.prior.knobs import log_uniform, mixture, uniform
from factory.prior.scm.activations import ACTIVATIONS, activate
from factory.prior.scm.linear import mix
from factory.prior.scm.model import Mechanism


class Mlp(Mechanism):
    gain: float = log_uniform(0.1, 10)
    sparsity: float = uniform(1, 8)
    activations: dict[str, float] = mixture(*ACTIVATIONS)

    def __call__(self, inputs: Floats, width: int, draws: Draws) -> Floats:
        return activate(mix(inputs, width, draws, self.sparsity), self.activations, self.gain, draws)
