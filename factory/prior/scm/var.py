"""The time-lagged mechanism: a sparse nonlinear VAR(p) that its inputs drive. Rows are time steps."""

import numpy as np
from numpy.typing import NDArray

from factory.prior.causal_graph import CausalGraph
from factory.prior.draws import Draws, Floats
from factory.prior.kernels import kernel
from factory.prior.knobs import integer, uniform
from factory.prior.registry import register
from factory.prior.scm.causes import draw_causes
from factory.prior.scm.linear import fan_in_knob, mix
from factory.prior.scm.model import Family, Mechanism, Model
from factory.prior.scm.readout import leading
from factory.prior.table import Table


@register
class Var(Mechanism):
    name = "var"
    position = 50
    sequential = True

    order: int = integer(1, 32, default=(1, 8))  # p
    memory: float = uniform(0, 5, default=(0.2, 0.9))  # the scale of the lagged weights
    terms: int = integer(1, 64, default=(3, 12))  # lagged values that each series reads
    fan_in: int = fan_in_knob()
    # These two shape the family alone: the innovations that its series share, and the power of its score's weights.
    innovations: int = integer(1, 64, default=4)
    sparsity: float = uniform(1, 8, default=2)

    def __call__(self, inputs: Floats, width: int, draws: Draws) -> Floats:
        return self.run(mix(inputs, width, draws, fan_in=self.fan_in), draws)

    def run(self, drive: Floats, draws: Draws) -> Floats:
        """s[t] = drive[t] + Σ w · softsign(s[t - lag]), over random series and lags up to p, in place."""
        return recur(drive, *self.draw_lags(len(drive), len(drive), draws))

    def draw_lags(self, count: int, width: int, draws: Draws) -> tuple[NDArray[np.uintp], Floats, int]:
        """The arguments of `recur`, for `count` series that each belong to a system of `width`."""
        taps = draws.below(self.order * width, count, self.terms)
        return taps.astype(np.uintp), draws.weights(count, self.terms) * self.memory, self.order


@register
class VarFamily(Family):
    """Each series has its own innovations and a random share of a few common ones."""

    name = "var"
    position = 50

    def sample(self, model: Model) -> Table:
        var, draws = model.part(Var), model.draws
        common = mix(draw_causes(model, var.innovations).units, model.features, draws)
        common *= draws.between(0, 2, model.features)
        drive = np.add(common, draws.normal(model.features), out=common)
        x = model.add_noise(var.run(drive, draws))
        graph = CausalGraph.chain(["innovations", "series", "score"], ["var", "linear"], [1] * model.features, 2)
        score = mix(leading(x, var.fan_in), 1, draws, var.sparsity)[0]
        return Table(x, score, draws.n_support, graph=graph)


@kernel
def recur(series: Floats, taps: NDArray[np.uintp], weights: Floats, order: int) -> Floats:
    """`taps` index the last `order` steps of all series, laid end to end, oldest first."""
    width, rows = series.shape
    past = np.zeros((rows + order) * width, np.float32)
    for row in range(rows):
        window, now = past[row * width :], past[(row + order) * width :]
        for unit in range(width):
            value = series[unit, row]
            for term in range(taps.shape[1]):
                value += weights[unit, term] * window[taps[unit, term]]
            series[unit, row] = value
            now[unit] = value / (np.float32(1) + abs(value))
    return series
