"""Finance-style shocks: GARCH(1, 1) noise with rare jumps, on some columns and on the score."""

import numpy as np

from factory.prior.draws import Draws, Floats, Indices
from factory.prior.kernels import kernel
from factory.prior.knobs import fraction, uniform
from factory.prior.registry import register
from factory.prior.table import Module, Table


@register
class Volatility(Module):
    name = "volatility"
    position = 160
    p = 0.08
    sequential = True

    share: float = fraction(default=(0.05, 0.2))
    scale: float = uniform(default=(0.15, 0.4))  # of the shocks, in support deviations
    reaction: float = uniform(0, 0.3, default=(0.08, 0.14))  # GARCH's α
    persistence: float = uniform(0.3, 0.999, default=(0.9, 0.96))  # GARCH's α + β
    jump_rate: float = fraction(default=(0.005, 0.015))
    jump_size: float = uniform(default=(2, 5))  # a jump multiplies its shock by 1 + this

    def apply(self, table: Table, draws: Draws) -> Indices:
        columns = table.pick(self.share, draws)
        count = len(columns) + 1
        shocks = self.scale * _garch(draws.normal(count), self.reaction, self.persistence)
        shocks[draws.uniform(count) < self.jump_rate] *= 1 + self.jump_size
        table.x[columns] += table.deviation(columns) * shocks[1:]
        table.y = table.score() + shocks[0]
        return columns


@kernel
def _garch(innovations: Floats, reaction: float, persistence: float) -> Floats:
    """Series whose long-run variance is 1."""
    out = np.empty(innovations.shape, np.float32)
    for series in range(len(out)):
        variance = 1.0
        for row in range(innovations.shape[1]):
            out[series, row] = shock = np.sqrt(variance) * innovations[series, row]
            variance = 1 - persistence + reaction * shock * shock + (persistence - reaction) * variance
    return out
