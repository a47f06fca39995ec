"""The time-lagged mechanism: a sparse nonlinear VAR(p) that its inputs drive. Rows are time steps."""

import numpy as np

from factory.prior.columns import kernel
from factory.prior.draws import Draws, Floats, Indices
from factory.prior.knobs import integer, uniform
from factory.prior.scm.linear import mix
from factory.prior.scm.model import Mechanism

TERMS = 3  # lagged values that each series reads


class Var(Mechanism):
    order: int = integer(1, 32)  # p
    memory: float = uniform(0, 5)  # the scale of the lagged weights

    def __call__(self, inputs: Floats, width: int, draws: Draws) -> Floats:
        return self.run(mix(inputs, width, draws), draws)

    def run(self, drive: Floats, draws: Draws) -> Floats:
        """s[t] = drive[t] + Σ w · softsign(s[t - lag]), over random series and lags up to p, in place."""
        width = len(drive)
        taps = draws.below(self.order * width, width, TERMS)
        return _recur(drive, taps.astype(np.uintp), draws.weights(width, TERMS) * self.memory, self.order)


@kernel
def _recur(series: Floats, taps: Indices, weights: Floats, order: int) -> Floats:
    """`taps` index the last `order` steps of all series, laid end to end, oldest first."""
    width, rows = series.shape
    past = np.zeros((rows + order) * width, np.float32)
    for row in range(rows):
        window, now = past[row * width :], past[(row + order) * width :]
        for unit in range(width):
            value = series[unit, row]
            for term in range(TERMS):
                value += weights[unit, term] * window[taps[unit, term]]
            series[unit, row] = value
            now[unit] = value / (np.float32(1) + abs(value))
    return series
