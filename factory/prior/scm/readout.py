"""A target that is a linear, quadratic or MLP function of the features."""

import numpy as np

from factory.prior.draws import Draws, Floats
from factory.prior.knobs import Knobs, choice, uniform
from factory.prior.registry import register
from factory.prior.scm.linear import BLOCK, mix
from factory.prior.table import kept_columns

HIDDEN = 8


def linear_target(x: Floats, sparsity: float, draws: Draws) -> Floats:
    return mix(leading(x), 1, draws, sparsity)[0]


def leading(x: Floats) -> Floats:
    """The columns that a target may read: never those that a module can later replace."""
    return x[: min(kept_columns(len(x)), BLOCK)]


@register
class Readout(Knobs):
    name = "readout"
    position = 2

    form: str = choice("linear", "quadratic", "mlp", default={"linear": 40, "quadratic": 25, "mlp": 35})
    sparsity: float = uniform(1, 8, default=(1, 3))

    def __call__(self, x: Floats, draws: Draws) -> Floats:
        if self.form == "linear":
            return linear_target(x, self.sparsity, draws)
        hidden = mix(leading(x), HIDDEN, draws, self.sparsity)
        if self.form == "quadratic":
            return hidden[0] + 0.5 * (hidden[1] * hidden[2] + hidden[3] * hidden[4])
        return draws.weights(HIDDEN) @ np.tanh(2 * hidden + draws.between(-2, 2, HIDDEN))
