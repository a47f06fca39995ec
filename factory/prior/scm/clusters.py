"""The cluster family: the target is the cause, and each class has its own clouds of features."""

import numpy as np

from factory.prior.causal_graph import CausalGraph
from factory.prior.knobs import fraction, integer, log_uniform, uniform
from factory.prior.registry import register
from factory.prior.scm.linear import mix
from factory.prior.scm.model import Family, Model
from factory.prior.table import Table


@register
class Clusters(Family):
    name = "clusters"
    position = 70
    score_is_cause = True

    # Of the classes over all features, in deviations within a class.
    separation: float = log_uniform(0.1, 20, default=(0.8, 4.5))
    # The deviation of the features' log shares of that separation.
    unevenness: float = uniform(0, 4, default=(0.2, 1.2))
    ordered: float = fraction(default=(0, 0.7))  # how much of it lies along one line, in the order of the score
    modes: int = integer(1, 16, default=(1, 4))  # clouds in a class
    mode_spread: float = uniform(0, 10, default=(0, 1))  # of a class's clouds, relative to the separation
    factors: int = integer(1, 16, default=(1, 4))  # hidden causes that the features share
    correlation: float = log_uniform(0.01, 20, default=(0.3, 3))  # their weight, against each feature's own noise
    volume: float = uniform(0, 2, default=(0, 0.5))  # the deviation of the classes' log spreads
    bends: int = integer(1, 32, default=3)  # in regression, the sigmoids of the score that the centres mix

    def sample(self, model: Model) -> Table:
        draws, width, classes = model.draws, model.features, model.classes
        score = draws.normal(1)[0]
        if classes:
            count = len(classes.shares)
            group = classes.ranks(score, draws.n_support, draws.n_calibration).astype(np.intp)
            trend = (group - np.float32(count - 1) / 2).astype(np.float32) * np.float32((12 / (count**2 - 1)) ** 0.5)
            own = draws.weights(width, count).take(group, axis=1)
            spread = np.exp(self.volume * draws.weights(width, count)).take(group, axis=1)
        else:
            count, group, trend = 1, np.zeros(draws.rows, np.intp), score
            own = mix(np.tanh(2 * score + draws.between(-2, 2, self.bends)), width, draws)
            spread = np.exp(self.volume * draws.weights(width, 1) * np.tanh(score))
        centres = self.ordered**0.5 * draws.weights(width, 1) * trend + (1 - self.ordered) ** 0.5 * own
        if self.modes > 1:
            mode = (draws.uniform(1)[0] * self.modes).astype(np.intp)
            centres += self.mode_spread * draws.weights(width, count * self.modes).take(group * self.modes + mode, 1)
        importance = np.exp(self.unevenness * -np.sort(draws.weights(width)))[:, None]
        shared = self.correlation * draws.between(0, 2, width) * mix(draws.normal(self.factors), width, draws, 2)
        noise = (draws.normal(width) + shared) / (1 + self.correlation**2) ** 0.5
        x = self.separation * importance / np.linalg.norm(importance) * centres + spread * noise
        graph = CausalGraph(["score", "factors", "features"], [(0, 2, "clusters"), (1, 2, "linear")], [2] * width, 0)
        return Table(x, score, draws.n_support, graph=graph)
