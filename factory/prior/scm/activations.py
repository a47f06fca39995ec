"""The nonlinearities of MLP and convolution layers."""

from collections.abc import Callable

import numpy as np

from factory.prior.columns import sigmoid, softplus
from factory.prior.draws import Draws, Floats

ACTIVATIONS: dict[str, Callable[[Floats], Floats]] = {
    "identity": lambda x: x,
    "tanh": np.tanh,
    "relu": lambda x: np.maximum(x, 0),
    "leaky_relu": lambda x: np.maximum(x, 0.2 * x),
    "elu": lambda x: np.maximum(x, np.exp(np.minimum(x, 0)) - 1),
    "silu": lambda x: x * sigmoid(x),
    "softplus": lambda x: softplus(np.minimum(x, 60)),
    "exp": lambda x: np.exp(np.minimum(0.6 * x, 4)),
    "sine": np.sin,
    "abs": np.abs,
    "square": np.square,
    "sign": np.sign,
    "bump": lambda x: np.exp(-np.minimum(0.5 * x * x, 60)),
}


def activate(units: Floats, activations: dict[str, float], gain: float, draws: Draws) -> Floats:
    """One random activation for all of `units`, which are overwritten. Each gets a bias within its own range."""
    units = _scaled(units, gain, draws)
    return ACTIVATIONS[draws.choose(activations)](units)


def activate_each(units: Floats, activations: dict[str, float], gain: float, draws: Draws) -> Floats:
    """Like `activate`, with an activation drawn for each unit."""
    units = _scaled(units, gain, draws)
    counts, start = np.bincount(draws.choose_many(activations.values(), len(units))).tolist(), 0
    for name, count in zip(activations, counts, strict=False):
        if count:
            units[start : start + count] = ACTIVATIONS[name](units[start : start + count])
            start += count
    return units.take(draws.permutation(len(units)), axis=0)


def _scaled(units: Floats, gain: float, draws: Draws) -> Floats:
    units += draws.between(-1, 1, len(units))
    units *= gain
    return units
