"""How a hybrid node combines the outputs of its edges."""

import numpy as np

from factory.prior.draws import Draws, Floats
from factory.prior.kernels import kernel

AGGREGATIONS = ("mean", "softmax", "mlp", "product", "max")
MEAN, SOFTMAX, MLP, PRODUCT, MAX = range(len(AGGREGATIONS))


def aggregate_units(name: str, edges: Floats, hidden: int, draws: Draws) -> Floats:
    """Map [edges, units, rows] to [units, rows]. All units share one MLP, of `hidden` neurons."""
    kind, (count, units, _) = AGGREGATIONS.index(name), edges.shape
    weights = draws.weights(1 if kind == MLP else units, weight_count(kind, count, hidden))
    return _aggregate_each(kind, edges, weights.repeat(units // len(weights), axis=0), hidden)


@kernel
def weight_count(kind: int, edges: int, hidden: int) -> int:
    return hidden * (edges + 1) if kind == MLP else edges


@kernel
def _aggregate_each(kind: int, edges: Floats, weights: Floats, hidden: int) -> Floats:
    out = np.empty(edges.shape[1:], np.float32)
    for unit in range(len(out)):
        out[unit] = aggregate(kind, edges[:, unit].copy(), weights[unit], hidden)
    return out


@kernel
def aggregate(kind: int, edges: Floats, weights: Floats, hidden: int) -> Floats:
    """Map [edges, rows] to [rows]. `weights` holds `weight_count` standard normal draws."""
    count, rows = edges.shape
    if kind == MEAN:
        return _weighted_sum(edges, np.full(count, 1 / count, np.float32))
    if kind == SOFTMAX:
        shares = np.exp(weights[:count])
        return _weighted_sum(edges, shares / shares.sum())
    out = np.full(rows, 0 if kind == MLP else 1 if kind == PRODUCT else -np.inf, np.float32)
    if kind == MLP:
        for neuron in range(hidden):
            inner, outer = _weighted_sum(edges, weights[neuron * count :]), weights[hidden * count + neuron]
            for row in range(rows):
                out[row] += outer * max(inner[row], np.float32(0))
        return out
    for edge in range(count):
        values = edges[edge]
        if kind == PRODUCT:
            # A product of centred factors is uncorrelated with each of them; offsets leave main effects too.
            offset = weights[edge]
            for row in range(rows):
                out[row] *= values[row] + offset
        else:
            for row in range(rows):
                out[row] = max(out[row], values[row])
    return out


@kernel
def _weighted_sum(edges: Floats, weights: Floats) -> Floats:
    out = np.zeros(edges.shape[1], np.float32)
    for edge in range(len(edges)):
        values, weight = edges[edge], weights[edge]
        for row in range(len(out)):
            out[row] += weight * values[row]
    return out
