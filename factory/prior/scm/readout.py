"""A target that is a linear, quadratic or MLP function of the features."""

import numpy as np

from factory.prior.draws import Draws, Floats
from factory.prior.knobs import Knobs, choice, integer, uniform
from factory.prior.registry import register
from factory.prior.scm.linear import fan_in_knob, mix
from factory.prior.table import kept_columns


def leading(x: Floats, most: int) -> Floats:
    """The columns that a target may read: never those that a module can later replace."""
    return x[: min(kept_columns(len(x)), most)]


@register
class Readout(Knobs):
    name = "readout"
    position = 2

    form: str = choice("linear", "quadratic", "mlp", default={"linear": 40, "quadratic": 25, "mlp": 35})
    sparsity: float = uniform(1, 8, default=(1, 3))
    fan_in: int = fan_in_knob()
    hidden: int = integer(1, 256, default=8)  # the neurons of the MLP

    def __call__(self, x: Floats, draws: Draws) -> Floats:
        x = leading(x, self.fan_in)
        if self.form == "linear":
            return mix(x, 1, draws, self.sparsity)[0]
        if self.form == "quadratic":
            line, a, b, c, d = mix(x, 5, draws, self.sparsity)
            return line + 0.5 * (a * b + c * d)
        hidden = 2 * mix(x, self.hidden, draws, self.sparsity) + draws.between(-2, 2, self.hidden)
        return draws.weights(self.hidden) @ np.tanh(hidden)
