"""Minkowski distances from rows to centres."""

import numpy as np

from factory.prior.draws import Floats, Indices
from factory.prior.graph.polynomials import exp2, fused_kernel, log2


@fused_kernel
def powered_distances(x: Floats, centres: Floats, p: float) -> Floats:
    """Σ |x - centre|^p as [centres, rows], for x of [units, rows] and centres of [units, centres]."""
    units, rows = x.shape
    power = np.float32(p)
    sums = np.zeros((centres.shape[1], rows), np.float32)
    for centre in range(len(sums)):
        for unit in range(units):
            position = centres[unit, centre]
            for row in range(rows):
                sums[centre, row] += exp2(power * log2(abs(x[unit, row] - position)))
    return sums


@fused_kernel
def nearest(x: Floats, centres: Floats, p: float) -> Indices:
    """Each row's nearest centre; the first, if several are as near."""
    distances = powered_distances(x, centres, p)
    least, chosen = distances[0], np.zeros(x.shape[1], np.intp)
    for centre in range(1, len(distances)):
        for row in range(len(chosen)):
            chosen[row] = centre if distances[centre, row] < least[row] else chosen[row]
            least[row] = min(least[row], distances[centre, row])
    return chosen
