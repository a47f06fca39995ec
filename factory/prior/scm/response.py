"""The response family: correlated features are the causes, and the score is a noisy sum of their effects."""

import numpy as np

from factory.prior.causal_graph import CausalGraph
from factory.prior.columns import bucket, share_edges, sigmoid, standardise
from factory.prior.draws import Draws, Floats, Indices
from factory.prior.knobs import integer, log_uniform, mixture, uniform
from factory.prior.registry import register
from factory.prior.scm.linear import mix
from factory.prior.scm.model import Family, Model
from factory.prior.table import CONTINUOUS, ORDINAL, Table

CURVES = ("line", "sigmoid", "step", "hinge", "bump")


@register
class Response(Family):
    name = "response"
    position = 75

    factors: int = integer(1, 16, default=(1, 4))  # hidden causes that the features share
    correlation: float = log_uniform(0.01, 20, default=(0.15, 3))  # their weight, against each feature's own part
    discrete: float = uniform(-10, 10, default=(-0.3, 1.15))  # the share of such features, once cut to [0, 1]
    levels: int = integer(2, 200, default=(2, 8))  # each of those has from 2 to this many
    decay: float = uniform(0, 5, default=(0.3, 1.8))  # the k-th feature has the importance k^-decay
    nonlinear: float = uniform(-10, 10, default=(-0.3, 1.1))  # the share of the signal that is not a line, likewise cut
    terms: int = integer(1, 64, default=(2, 10))  # of that part, each a product of curves of single features
    order: int = integer(1, 8, default=(1, 3))  # each has from 1 to this many factors
    curves: dict[str, float] = mixture(*CURVES, default=dict.fromkeys(CURVES, 1))
    noise: float = log_uniform(0.001, 20, default=(0.05, 1))  # relative to the signal

    def sample(self, model: Model) -> Table:
        draws, n = model.draws, model.draws.n_support
        x, types = self._features(model.features, draws)
        z = standardise(x, n)
        importance = np.arange(1, len(x) + 1, dtype=np.float32) ** -self.decay
        line = (importance * draws.weights(len(x))) @ z
        parts = standardise(np.stack([line, self._interactions(z, importance, draws)]), n)
        nonlinear = min(max(self.nonlinear, 0), 1)
        score = (1 - nonlinear) ** 0.5 * parts[0] + nonlinear**0.5 * parts[1] + self.noise * draws.normal(1)[0]
        edges = [(0, 1, "linear"), (1, 2, "response")]
        return Table(x, score, n, types, graph=CausalGraph(["factors", "features", "score"], edges, [1] * len(x), 2))

    def _features(self, width: int, draws: Draws) -> tuple[Floats, Indices]:
        shared = self.correlation * draws.between(0, 2, width) * mix(draws.normal(self.factors), width, draws, 2)
        x = standardise(draws.normal(width) + shared, draws.n_support)
        discrete = draws.shares(width) < self.discrete
        levels = 2 + draws.below(self.levels - 1, int(discrete.sum()))
        edges = share_edges(draws.shares(len(levels), self.levels) + 0.1, levels)
        x[discrete] = bucket(sigmoid(1.7 * x[discrete]), edges)  # that sigmoid is close to the normal CDF
        return x, np.where(discrete, ORDINAL, CONTINUOUS)

    def _interactions(self, z: Floats, importance: Floats, draws: Draws) -> Floats:
        terms, totals = np.ones((self.terms, draws.rows), np.float32), importance.cumsum()
        for term in terms:
            for column in totals.searchsorted(totals[-1] * draws.shares(1 + int(draws.share() * self.order))):
                term *= self._curve(z[column], draws)
        return draws.weights(self.terms) @ standardise(terms, draws.n_support)

    def _curve(self, z: Floats, draws: Draws) -> Floats:
        """It bends at a value that a support row has."""
        place, slope, sign = draws.shares(3).tolist()
        distance = (z - z[int(place * draws.n_support)]) * (4**slope if sign < 0.5 else -(4**slope))
        match draws.choose(self.curves):
            case "line":
                return z
            case "sigmoid":
                return sigmoid(2 * distance)
            case "step":
                return (distance >= 0).astype(np.float32)
            case "hinge":
                return np.maximum(distance, 0)
        return np.exp(-0.5 * distance * distance)
