"""Counts: Poisson or negative binomial, with mean rate·exp(slope·z)."""

import numpy as np
from numpy.typing import NDArray

from factory.prior.draws import Draws, Floats, Indices
from factory.prior.kernels import kernel
from factory.prior.knobs import choice, fraction, log_uniform, uniform
from factory.prior.registry import register
from factory.prior.table import COUNT, Module, Table

Doubles = NDArray[np.float64]


@register
class Counts(Module):
    name = "counts"
    position = 90
    p = 0.2

    share: float = fraction(default=(0.05, 0.15))
    law: str = choice("poisson", "negative_binomial")
    rate: float = log_uniform(0.1, 50, default=(1, 10))
    slope: float = uniform(0, 3, default=(0.6, 1.1))
    size: float = uniform(1, 20, default=(4, 10))  # the negative binomial's variance is mean + mean² / size
    max_mean: float = uniform(1, 700, default=700)  # exp(-mean) must stay within float64

    def apply(self, table: Table, draws: Draws) -> Indices:
        columns = table.pick(self.share, draws)
        mean = np.minimum(self.rate * np.exp(self.slope * table.z(columns)), self.max_mean, dtype=float)
        if self.law == "poisson":
            zero, a, b = np.exp(-mean), np.zeros_like(mean), mean
        else:
            a = mean / (mean + self.size)
            zero, b = (1 - a) ** self.size, (self.size - 1) * a
        table.x[columns] = _invert(draws.uniform(len(columns)), zero, a, b)
        table.types[columns] = COUNT
        return columns


@kernel
def _invert(unit: Floats, zero: Doubles, a: Doubles, b: Doubles) -> Floats:
    """Invert the CDF of a law with P(0) = zero and P(k) = P(k-1)·(a + b/k).

    NumPy's samplers use a varying number of draws a cell, so one row's mean would change the rows after it.
    """
    out = np.empty(unit.shape, np.float32)
    for column in range(len(unit)):
        for row in range(unit.shape[1]):
            mass = zero[column, row]
            left = unit[column, row] - mass  # a float32 draw stops further below 1 than rounding leaves the masses' sum
            count = 0
            while left > 0:
                count += 1
                mass *= a[column, row] + b[column, row] / count
                left -= mass
            out[column, row] = count
    return out
