"""The nonlinearities of MLP and convolution layers."""

from collections.abc import Callable

import numpy as np

from factory.prior.columns import sigmoid
from factory.prior.draws import Draws, Floats

ACTIVATIONS: dict[str, Callable[[Floats], Floats]] = {
    "identity": lambda x: x,
    "tanh": np.tanh,
    "relu": lambda x: np.maximum(x, 0),
    "leaky_relu": lambda x: np.maximum(x, 0.2 * x),
    "elu": lambda x: np.maximum(x, np.expm1(np.minimum(x, 0))),
    "silu": lambda x: x * sigmoid(x),
    "softplus": lambda x: np.log1p(np.exp(np.minimum(x, 60))),
    "exp": lambda x: np.exp(np.minimum(0.6 * x, 4)),
    "sine": np.sin,
    "abs": np.abs,
    "square": np.square,
    "sign": np.sign,
    "bump": lambda x: np.exp(-np.minimum(0.5 * x * x, 60)),
}


def activate(units: Floats, activations: dict[str, float], gain: float, draws: Draws) -> Floats:
    """One random activation for all of `units`, which are overwritten. Each gets a bias within its own range."""
    units += draws.between(-1, 1, len(units))
    units *= gain
    return ACTIVATIONS[draws.choose(activations)](units)
