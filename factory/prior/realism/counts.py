"""Counts: Poisson or negative binomial, with mean rate·exp(slope·z)."""

import math

import numpy as np

from factory.prior.draws import Draws, Floats, Indices
from factory.prior.kernels import kernel
from factory.prior.knobs import choice, fraction, log_uniform, uniform
from factory.prior.registry import register
from factory.prior.table import COUNT, Module, Table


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
        means = self.rate * np.exp(self.slope * table.z(columns))
        size = float(self.size if self.law == "negative_binomial" else np.inf)
        table.x[columns] = _invert(draws.uniform(len(columns)), means, float(self.max_mean), size)
        table.types[columns] = COUNT
        return columns


@kernel
def _invert(unit: Floats, means: Floats, max_mean: float, size: float) -> Floats:
    """Invert the CDF of a negative binomial, which is Poisson if `size` is infinite. Both have P(k) = P(k-1)·(a + b/k).

    NumPy's samplers use a varying number of draws per cell, so one row's mean would change the rows after it.
    """
    out = np.empty(unit.shape, np.float32)
    for column in range(len(unit)):
        for row in range(unit.shape[1]):
            mean = min(np.float64(means[column, row]), max_mean)
            a = mean / (mean + size)
            mass, b = (math.exp(-mean), mean) if size == np.inf else (math.exp(size * math.log(1 - a)), (size - 1) * a)
            left = unit[column, row] - mass  # a float32 draw stops further below 1 than rounding leaves the masses' sum
            count = 0.0
            while left > 0:
                count += 1
                mass *= a + b / count
                left -= mass
            out[column, row] = count
    return out
