"""A skewed regression target: (exp(λy) - 1) / λ, which is log-normal for a normal score."""

import numpy as np

from factory.prior.draws import Draws
from factory.prior.knobs import fraction, uniform
from factory.prior.registry import register
from factory.prior.table import Module, Table


@register
class TargetSkew(Module):
    name = "target_skew"
    stage = "target"
    position = 220
    p = 0.3
    task = "regression"

    strength: float = uniform(0.01, 2, default=(0.2, 0.7))  # |λ|
    left: float = fraction(default=0.2)  # the chance that the long tail points down

    def apply(self, table: Table, draws: Draws) -> None:
        rate = self.strength * draws.signs(1, self.left)[0]
        growth = np.exp(rate * table.score(), dtype=float)  # np.expm1 would differ between versions of glibc
        table.y = ((growth - 1) / rate).astype(np.float32)
