"""How a hybrid node combines the outputs of its edges."""

from collections.abc import Callable

import numpy as np

from factory.prior.draws import Draws, Floats

HIDDEN = 4


def _softmax(edges: Floats, draws: Draws) -> Floats:
    weights = np.exp(draws.weights(len(edges), edges.shape[1], 1))
    return (weights / weights.sum(axis=0) * edges).sum(axis=0)


def _mlp(edges: Floats, draws: Draws) -> Floats:
    hidden = draws.weights(HIDDEN, len(edges)) @ edges.reshape(len(edges), -1)
    return (draws.weights(HIDDEN) @ np.maximum(hidden, 0, out=hidden)).reshape(edges.shape[1:])


def _product(edges: Floats, draws: Draws) -> Floats:
    # A product of centred factors is uncorrelated with each of them; offsets leave main effects too.
    return (edges + draws.weights(len(edges), edges.shape[1], 1)).prod(axis=0)


# Each maps [edges, units, rows] to [units, rows].
AGGREGATIONS: dict[str, Callable[[Floats, Draws], Floats]] = {
    "mean": lambda edges, _: edges.mean(axis=0),
    "softmax": _softmax,
    "mlp": _mlp,
    "product": _product,
    "max": lambda edges, _: edges.max(axis=0),
}
