"""Minkowski distances from rows to centres."""

import numpy as np

from factory.prior.draws import Floats, Indices
from factory.prior.polynomials import exp2, fused_kernel, log2, rough_power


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
    """Each row's nearest centre; the first, if several are as near.

    Only the order of the distances counts, so `rough_power` serves. It shifts a border between two cells a little.
    """
    units, rows = x.shape
    power = np.float32(p)
    chosen, least, sums = np.zeros(rows, np.intp), np.full(rows, 3e38, np.float32), np.zeros(rows, np.float32)
    for centre in range(centres.shape[1]):
        for unit in range(units):
            position = centres[unit, centre]
            for row in range(rows):
                sums[row] += rough_power(abs(x[unit, row] - position), power)
        for row in range(rows):
            chosen[row] = centre if sums[row] < least[row] else chosen[row]
            least[row], sums[row] = min(least[row], sums[row]), 0
    return chosen
