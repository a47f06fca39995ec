"""The time-lagged mechanism: a sparse nonlinear VAR(p) that its inputs drive. Rows are time steps."""

import numpy as np

from factory.prior.causal_graph import CausalGraph
from factory.prior.draws import Draws, Floats, Indices
from factory.prior.kernels import kernel
from factory.prior.knobs import integer, uniform
from factory.prior.registry import register
from factory.prior.scm.causes import draw_causes
from factory.prior.scm.linear import mix
from factory.prior.scm.model import Family, Mechanism, Model
from factory.prior.scm.readout import linear_target
from factory.prior.table import Table

TERMS = 3  # lagged values that each series reads
COMMON_INNOVATIONS = 4
SCORE_SPARSITY = 2.0


@register
class Var(Mechanism):
    name = "var"
    position = 50
    sequential = True

    order: int = integer(1, 32, default=(1, 8))  # p
    memory: float = uniform(0, 5, default=(0.2, 0.9))  # the scale of the lagged weights

    def __call__(self, inputs: Floats, width: int, draws: Draws) -> Floats:
        return self.run(mix(inputs, width, draws), draws)

    def run(self, drive: Floats, draws: Draws) -> Floats:
        """s[t] = drive[t] + Σ w · softsign(s[t - lag]), over random series and lags up to p, in place."""
        width = len(drive)
        taps = draws.below(self.order * width, width, TERMS)
        return _recur(drive, taps.astype(np.uintp), draws.weights(width, TERMS) * self.memory, self.order)


@register
class VarFamily(Family):
    """Each series has its own innovations and a random share of a few common ones."""

    name = "var"
    position = 50

    def sample(self, model: Model) -> Table:
        draws = model.draws
        common = mix(draw_causes(model.cause_kind, COMMON_INNOVATIONS, draws).units, model.features, draws)
        drive = draws.normal(model.features) + draws.between(0, 2, model.features) * common
        x = model.add_noise(model.part(Var).run(drive, draws))
        graph = CausalGraph.chain(["innovations", "series", "score"], ["var", "linear"], [1] * model.features, 2)
        return Table(x, linear_target(x, SCORE_SPARSITY, draws), draws.n_support, graph=graph)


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
