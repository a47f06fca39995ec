"""A monotone warp of the support's range by the Kumaraswamy CDF, 1 - (1 - u^a)^b."""

import numpy as np

from factory.prior.columns import FLAT, power
from factory.prior.draws import Draws, Indices
from factory.prior.knobs import fraction, log_uniform
from factory.prior.registry import register
from factory.prior.table import Module, Table


@register
class Kumaraswamy(Module):
    name = "kumaraswamy"
    position = 110
    p = 0.2

    share: float = fraction(default=(0.1, 0.5))
    a: float = log_uniform(0.1, 10, default=(0.6, 3))
    b: float = log_uniform(0.1, 10, default=(0.6, 3))

    def apply(self, table: Table, draws: Draws) -> Indices:
        columns = table.pick(self.share, draws)
        x = table.x[columns]
        support = x[:, : table.n_support]
        low, high = support.min(axis=1, keepdims=True), support.max(axis=1, keepdims=True)
        unit = np.minimum(np.maximum(x - low, 0) / np.maximum(high - low, FLAT), 1)
        with np.errstate(divide="ignore"):  # 0 to any power is exp(-inf), which is 0
            table.x[columns] = 1 - power(1 - power(unit, self.a), self.b)
        return columns
