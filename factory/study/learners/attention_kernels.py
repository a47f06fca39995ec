"""Attention for a CPU, one head and 16 queries at a time, so that the scores never leave the cache.

Arrays are [sequences, tokens, heads, size], and `size` is a multiple of LANES. A block of scores is
[keys, LANES], with one query per lane, so that a softmax needs no sum across lanes.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from factory.study.learners.vectors import (
    LANES,
    Cells,
    add,
    divide,
    exp2,
    inlined_kernel,
    load,
    load_spread,
    maximum,
    multiply,
    multiply_add,
    spread,
    store,
    subtract,
    transpose,
    whole_kernel,
)

Floats = NDArray[np.float32]

TILE = 8  # rows of a product that are summed at once: enough to hide the latency of a multiply-add
LOG2_E = 1 / math.log(2)


class Scratch(NamedTuple):
    """float32 matrices for one head. Their rows are padded to whole tiles."""

    keys: Floats  # [keys, size], and likewise the next three
    values: Floats
    d_keys: Floats
    d_values: Floats
    weights: Floats  # [keys, LANES]
    d_scores: Floats
    queries: Floats  # [LANES, size]
    outputs: Floats
    lanes: Floats  # [size, LANES]


@whole_kernel
def attend(n_keys: int, scratch: Scratch, query: Cells, key: Cells, value: Cells, output: Cells) -> None:
    """Fill `output` with softmax(query keyᵀ / √size) value, over the first `n_keys` keys."""
    size = key.shape[3]
    keys, values, _, _, weights, _, queries, outputs, lanes = scratch
    for sequence in range(len(query)):
        for head in range(query.shape[2]):
            _copy(key[sequence, :, head], keys, n_keys, LOG2_E / math.sqrt(size))
            _copy(value[sequence, :, head], values, n_keys, 1.0)
            for first in range(0, query.shape[1], LANES):
                _into_lanes(query[sequence, first : first + LANES, head], queries, lanes)
                _product(keys, lanes, weights, n_keys, size, False)
                share = _exponentiate(weights, n_keys)
                _product(values.T, weights, lanes, size, n_keys, False)
                for row in range(size):
                    store(lanes, row, 0, multiply(load(lanes, row, 0), share))
                _out_of_lanes(lanes, outputs, output[sequence, first : first + LANES, head], 1.0)


@whole_kernel
def attend_backward(
    n_keys: int,
    scratch: Scratch,
    query: Cells,
    key: Cells,
    value: Cells,
    d_output: Cells,
    d_query: Cells,
    d_key: Cells,
    d_value: Cells,
) -> None:
    """Fill the gradients of the query, key and value. Computing the weights again is quicker than storing them."""
    size = key.shape[3]
    keys, values, d_keys, d_values, weights, d_scores, queries, d_outputs, lanes = scratch
    for sequence in range(len(query)):
        for head in range(query.shape[2]):
            _copy(key[sequence, :, head], keys, n_keys, LOG2_E / math.sqrt(size))
            _copy(value[sequence, :, head], values, n_keys, 1.0)
            for first in range(0, query.shape[1], LANES):
                last = min(first + LANES, query.shape[1])
                _into_lanes(query[sequence, first:last, head], queries, lanes)
                _product(keys, lanes, weights, n_keys, size, False)
                _into_lanes(d_output[sequence, first:last, head], d_outputs, lanes)
                _product(values, lanes, d_scores, n_keys, size, False)
                _softmax_backward(weights, d_scores, n_keys)
                _product(weights, d_outputs, d_values, n_keys, last - first, first > 0)
                _product(d_scores, queries, d_keys, n_keys, last - first, first > 0)
                _product(keys.T, d_scores, lanes, size, n_keys, False)
                _out_of_lanes(lanes, queries, d_query[sequence, first:last, head], 1 / LOG2_E)
            _copy(d_keys, d_key[sequence, :, head], n_keys, 1 / math.sqrt(size))
            _copy(d_values, d_value[sequence, :, head], n_keys, 1.0)


@inlined_kernel
def _exponentiate(scores: Floats, n_keys: int) -> Any:
    """The numerators of a softmax in base 2, in place. Returns 1 over their sum."""
    largest, total = load(scores, 0, 0), spread(0)
    for row in range(n_keys):
        largest = maximum(largest, load(scores, row, 0))
    for row in range(n_keys):
        weight = exp2(subtract(load(scores, row, 0), largest))
        total = add(total, weight)
        store(scores, row, 0, weight)
    return divide(spread(1), total)


@inlined_kernel
def _softmax_backward(scores: Floats, d_weights: Floats, n_keys: int) -> None:
    """Turn the scores into weights, and the weights' gradients into the scores', in place."""
    share, mean = _exponentiate(scores, n_keys), spread(0)
    for row in range(n_keys):
        mean = add(mean, multiply(load(scores, row, 0), load(d_weights, row, 0)))
    mean = multiply(mean, share)
    for row in range(n_keys):
        weight = multiply(load(scores, row, 0), share)
        store(scores, row, 0, weight)
        store(d_weights, row, 0, multiply(weight, subtract(load(d_weights, row, 0), mean)))


@inlined_kernel
def _product(a: Floats, b: Floats, out: Floats, rows: int, depth: int, add_to_out: bool) -> None:
    """a[:rows, :depth] @ b[:depth]. `a` and `out` must have room for whole tiles."""
    for column in range(0, b.shape[1], LANES):
        for row in range(0, rows, TILE):
            s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = spread(0)
            for k in range(depth):
                vector = load(b, k, column)
                s0 = multiply_add(load_spread(a, row, k), vector, s0)
                s1 = multiply_add(load_spread(a, row + 1, k), vector, s1)
                s2 = multiply_add(load_spread(a, row + 2, k), vector, s2)
                s3 = multiply_add(load_spread(a, row + 3, k), vector, s3)
                s4 = multiply_add(load_spread(a, row + 4, k), vector, s4)
                s5 = multiply_add(load_spread(a, row + 5, k), vector, s5)
                s6 = multiply_add(load_spread(a, row + 6, k), vector, s6)
                s7 = multiply_add(load_spread(a, row + 7, k), vector, s7)
            sums = s0, s1, s2, s3, s4, s5, s6, s7
            for place in range(TILE):
                total = add(sums[place], load(out, row + place, column)) if add_to_out else sums[place]
                store(out, row + place, column, total)


@inlined_kernel
def _copy(source: Cells, target: Cells, rows: int, factor: float) -> None:
    for row in range(rows):
        for column in range(0, source.shape[1], LANES):
            store(target, row, column, multiply(load(source, row, column), spread(factor)))


@inlined_kernel
def _into_lanes(tokens: Cells, block: Floats, lanes: Floats) -> None:
    """Copy up to LANES tokens to `block`, and transposed to `lanes`. Nothing reads the results of the other lanes."""
    _copy(tokens, block, len(tokens), 1.0)
    for unit in range(0, len(lanes), LANES):
        transpose(block, 0, unit, lanes)


@inlined_kernel
def _out_of_lanes(lanes: Floats, block: Floats, tokens: Cells, factor: float) -> None:
    for unit in range(0, len(lanes), LANES):
        transpose(lanes, unit, 0, block)
    _copy(block, tokens, len(tokens), factor)
