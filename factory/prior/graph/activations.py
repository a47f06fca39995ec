"""The nonlinearities of a graph. All take [units, rows], and a few compare the units of each row."""

from collections.abc import Callable

import numpy as np

from factory.prior.columns import expm1, power, sigmoid
from factory.prior.draws import Floats
from factory.prior.graph.sampler import Sampler, position
from factory.prior.graph.scaling import standardise_units
from factory.prior.kernels import kernel
from factory.prior.knobs import Knobs, Span, integer_span, mixture, span
from factory.prior.registry import register


def softmax(x: Floats) -> Floats:
    shares = np.exp(np.maximum(x - x.max(axis=0), -60))  # the floor keeps subnormals out
    shares /= shares.sum(axis=0)
    return shares


def _softplus(x: Floats) -> Floats:
    small = np.exp(-np.abs(x))
    rounded = 1 + small
    # log(1 + small), with what the sum lost put back. np.log1p would differ between versions of glibc.
    return np.maximum(x, 0) + (np.log(rounded) + (small - (rounded - 1)) / rounded)


def _elu(x: Floats, floor: float = 1) -> Floats:
    return np.maximum(x, 0) + np.float32(floor) * expm1(np.minimum(x, 0))


def _order(x: Floats) -> Floats:
    """Which unit of each row is the smallest, which the next, and so on."""
    return np.ascontiguousarray(x.T).argsort().T.astype(np.float32, order="C")


@kernel
def _ranks(order: Floats) -> Floats:
    ranks = np.empty(order.shape, np.float32)
    for rank in range(len(order)):
        for row in range(order.shape[1]):
            ranks[int(order[rank, row]), row] = rank
    return ranks


FIXED: dict[str, Callable[[Floats], Floats]] = {
    "identity": lambda x: x,
    "tanh": np.tanh,
    "hard_tanh": lambda x: np.minimum(np.maximum(x, -1), 1),
    "sigmoid": sigmoid,
    "log_sigmoid": lambda x: -_softplus(-x),
    "relu": lambda x: np.maximum(x, 0),
    "relu6": lambda x: np.minimum(np.maximum(x, 0), 6),
    "leaky_relu": lambda x: np.maximum(x, 0.01 * x),
    "elu": _elu,
    "selu": lambda x: 1.050701 * _elu(x, 1.673263),
    "silu": lambda x: x * sigmoid(x),
    "softplus": _softplus,
    "sign": lambda x: 2 * (x >= 0).astype(np.float32) - 1,
    "step": lambda x: (x >= 0).astype(np.float32),
    "window": lambda x: (np.abs(x) <= 1).astype(np.float32),
    "round": np.rint,
    "sawtooth": lambda x: x - np.floor(x),
    "sine": np.sin,
    "bump": lambda x: np.exp(-x * x),
    "exp": np.exp,
    "log_abs": lambda x: np.log(np.maximum(np.abs(x), 1e-6)),
    "abs": np.abs,
    "square": np.square,
    "softmax": softmax,
    "is_max": lambda x: (x == x.max(axis=0)).astype(np.float32),
    "order": _order,
    "rank": lambda x: _ranks(_order(x)),
}
KINDS = ("fixed", "relu_power", "signed_power", "inverse_power", "integer_power")


@register
class Activations(Knobs):
    name = "graph_activations"

    of_layers: dict[str, float] = mixture(*KINDS, default={"fixed": 4, "relu_power": 1, "signed_power": 1})
    of_matrices: dict[str, float] = mixture(*KINDS, default=dict.fromkeys(KINDS, 1) | {"fixed": 8})
    fixed: dict[str, float] = mixture(*FIXED, default=dict.fromkeys(FIXED, 1))
    exponent: Span = span(0.01, 10, default=(0.1, 10))
    integer_exponent: Span = integer_span(1, 10, default=(2, 5))
    gain: Span = span(0.01, 100, default=(1, 10))

    def on_layer(self, x: Floats, sampler: Sampler) -> Floats:
        """Standardise, centre each unit on one of its own values, amplify, activate, and standardise again."""
        n_support = sampler.fitting_rows(x)
        x = standardise_units(x, n_support)
        _recentre(x, sampler.uniform(len(x)), n_support, sampler.log_number("gain", self.gain))
        return standardise_units(self._activate(x, sampler.choose("of_layers", self.of_layers), sampler), n_support)

    def on_matrices(self, x: Floats, sampler: Sampler) -> Floats:
        """Activate [cells, matrices] as they are."""
        return self._activate(x, sampler.choose("of_matrices", self.of_matrices), sampler)

    def _activate(self, x: Floats, kind: str, sampler: Sampler) -> Floats:
        if kind == "fixed":
            return FIXED[sampler.choose("fixed", self.fixed)](x)
        if kind == "integer_power":
            degree = sampler.integer(kind, self.integer_exponent)
            return power(np.abs(x), degree) * (np.sign(x) if degree % 2 else 1)
        exponent = sampler.log_number(kind, self.exponent)
        if kind == "inverse_power":
            return power(np.abs(x) + np.float32(1e-3), -exponent)
        return power(np.abs(x), exponent) * (x > 0 if kind == "relu_power" else np.sign(x))


@kernel
def _recentre(x: Floats, uniform: Floats, n_support: int, gain: float) -> None:
    for unit in range(len(x)):
        centre = x[unit, position(uniform[unit], n_support)]
        for row in range(x.shape[1]):
            x[unit, row] = (x[unit, row] - centre) * np.float32(gain)
