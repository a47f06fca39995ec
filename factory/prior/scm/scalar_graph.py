"""Evaluates a hybrid graph of scalar nodes in one compiled pass.

An edge between scalars is a curve. One call of a mechanism draws the curves of all its edges, on a grid of inputs, and
the pass interpolates them. So the calls do not grow with the graph.
"""

import functools

import numpy as np
from numpy.typing import NDArray

from factory.prior.columns import Z_LIMIT, standardise
from factory.prior.draws import Draws, Floats, Indices
from factory.prior.kernels import kernel
from factory.prior.scm.activations import activate_each
from factory.prior.scm.aggregation import aggregate, weight_count
from factory.prior.scm.conv import Conv
from factory.prior.scm.dag import Dag
from factory.prior.scm.gp import Gp
from factory.prior.scm.mlp import Mlp
from factory.prior.scm.model import Model, add_noise
from factory.prior.scm.tree import Tree
from factory.prior.scm.var import Var, recur

_LAYERS: dict[str, type[Mlp | Conv]] = {"mlp": Mlp, "conv": Conv}
COMPILED_MECHANISMS = frozenset({*_LAYERS, "tree", "gp", "var"})
# The grid is even in z / √(1 + z²), so it is finest where most rows lie. This is its end.
_REACH = np.float32(Z_LIMIT / np.hypot(1, Z_LIMIT))


class ScalarGraph:
    """One draw of the functions at a DAG's edges and nodes."""

    def __init__(self, dag: Dag, knots: int, hidden: int, model: Model) -> None:
        draws, edges = model.draws, len(dag.parents)
        curves, is_var = np.empty((edges, knots), np.float32), np.zeros(edges, np.bool_)
        lags = np.empty((0, 0), np.uintp), np.empty((0, 0), np.float32), 0
        for code, name in enumerate(dag.mechanism_names):
            own = (dag.mechanisms == code).nonzero()[0]
            if len(own) and name == "var":  # it remembers earlier rows, so it is no curve
                is_var[own], lags = True, model.part(Var).draw_lags(edges, 1, draws)
            elif len(own):
                curves[own] = _draw_curves(name, len(own), knots, model)
        offsets = _weight_offsets(dag.starts, dag.aggregations, hidden)
        noise_levels = np.float32(model.noise) * np.exp(draws.between(-1, 1, dag.nodes))
        self._arguments = (
            (dag.starts, dag.parents, dag.aggregations),
            (curves, is_var, *lags),
            (draws.weights(offsets[-1]), offsets, hidden, noise_levels),
        )

    def evaluate(self, causes: Floats, effects: Indices, noise: Floats, n_support: int) -> Floats:
        """The values of `effects`, written over their `noise`. They must rise, and hold all effects that they read."""
        return _evaluate(*self._arguments, causes, effects, noise, n_support)


@functools.cache
def grid(knots: int) -> Floats:
    even = np.linspace(-_REACH, _REACH, knots, dtype=np.float32)
    return (even / np.sqrt(1 - even * even)).astype(np.float32)


def _draw_curves(name: str, count: int, knots: int, model: Model) -> Floats:
    """[count, knots]: random functions of one input, on the grid."""
    draws = model.draws
    if name in _LAYERS:  # on one input, a dense layer and a convolution both come to a sign and an activation
        layer = model.part(_LAYERS[name])
        return activate_each(draws.signs(count) * grid(knots), layer.activations, layer.gain, draws)
    if name == "gp":
        return model.part(Gp)(grid(knots)[None], count, draws)
    order = draws.permutation(knots)  # trees are fitted on the first rows
    curves = model.part(Tree)(grid(knots)[None, order], count, Draws(str(draws.reserve()), knots, knots))
    return curves.take(order.argsort(), axis=1)


@kernel
def _weight_offsets(starts: Indices, aggregations: Indices, hidden: int) -> Indices:
    """Where the weights of each node's aggregation start, when all are laid end to end."""
    offsets = np.zeros(len(starts), np.intp)
    for node, kind in enumerate(aggregations):
        edges = starts[node + 1] - starts[node]
        offsets[node + 1] = offsets[node] + (weight_count(kind, edges, hidden) if edges > 1 else 0)
    return offsets


@kernel
def _evaluate(
    structure: tuple[Indices, Indices, Indices],
    edge_functions: tuple[Floats, NDArray[np.bool_], NDArray[np.uintp], Floats, int],
    node_functions: tuple[Floats, Indices, int, Floats],
    causes: Floats,
    effects: Indices,
    values: Floats,
    n_support: int,
) -> Floats:
    starts, parents, aggregations = structure
    curves, is_var, taps, lag_weights, order = edge_functions
    weights, offsets, hidden, noise_levels = node_functions
    roots, place = len(causes), np.empty(len(aggregations), np.intp)  # of each effect in `values`
    for effect, node in enumerate(effects):
        place[node] = effect
        outputs = np.empty((starts[node + 1] - starts[node], values.shape[1]), np.float32)
        for slot in range(len(outputs)):
            edge = starts[node] + slot
            parent = causes[parents[edge]] if parents[edge] < roots else values[place[parents[edge]]]
            if is_var[edge]:
                _copy(parent, outputs[slot])
                recur(outputs[slot : slot + 1], taps[edge : edge + 1], lag_weights[edge : edge + 1], order)
            else:
                interpolate(curves[edge], parent, outputs[slot])
        if len(outputs) > 1:
            own = weights[offsets[node] : offsets[node + 1]]
            _copy(aggregate(aggregations[node], standardise(outputs, n_support), own, hidden), outputs[0])
        add_noise(outputs[:1], n_support, noise_levels[node : node + 1], values[effect : effect + 1])
        _copy(outputs[0], values[effect])
    return values


@kernel
def _copy(source: Floats, target: Floats) -> None:
    """Several times as fast as numba's assignment to a slice."""
    for row in range(len(source)):
        target[row] = source[row]


@kernel
def interpolate(curve: Floats, z: Floats, out: Floats) -> None:
    """Read a curve on the grid at `z`. Past the grid's ends it is level."""
    last = np.float32(len(curve) - 1)
    scale, top = last / (_REACH + _REACH), np.float32(last - 1e-3)
    for row in range(len(z)):  # apart from the look-ups, so that it vectorises
        even = z[row] / np.sqrt(np.float32(1) + z[row] * z[row])
        out[row] = min(max((even + _REACH) * scale, np.float32(0)), top)
    after = curve[1:]
    for row in range(len(z)):
        knot = np.uint32(np.int32(out[row]))
        out[row] = curve[knot] + (out[row] - np.floor(out[row])) * (after[knot] - curve[knot])
