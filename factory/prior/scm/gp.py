"""The Gaussian-process mechanism: RBF draws by Cholesky on inducing points, interpolated to every row."""

import numpy as np
from scipy.linalg import blas, lapack

from factory.prior.causal_graph import CausalGraph
from factory.prior.draws import Draws, Floats
from factory.prior.kernels import kernel
from factory.prior.knobs import integer, log_uniform
from factory.prior.registry import register
from factory.prior.scm.causes import draw_causes
from factory.prior.scm.linear import fan_in_knob, mix
from factory.prior.scm.model import Family, Mechanism, Model
from factory.prior.scm.readout import Readout
from factory.prior.table import Table

JITTER = 1e-3


@register
class Gp(Mechanism):
    name = "gp"
    position = 40

    # In root-mean-square distance, so it means the same in any dimension.
    lengthscale: float = log_uniform(0.2, 20, default=(0.6, 3))
    dimensions: int = integer(1, 16, default=(1, 4))  # more inputs than this are first projected down
    points: int = integer(2, 512, default=32)  # inducing points, at which the draw is exact
    fan_in: int = fan_in_knob()

    def __call__(self, inputs: Floats, width: int, draws: Draws) -> Floats:
        if len(inputs) > self.dimensions:
            inputs = mix(inputs, self.dimensions, draws, fan_in=self.fan_in)
        scale = self.lengthscale * len(inputs) ** 0.5
        # Not rows of the table: those would keep more variance than the rest, and so set the support apart.
        inducing = draws.weights(len(inputs), self.points) / scale
        # f = K(x, Z) L⁻ᵀ ε, where L Lᵀ = K(Z, Z).
        covariance = _rbf(inducing, inducing).astype(float)
        covariance.ravel()[:: self.points + 1] += JITTER
        lower, _ = lapack.dpotrf(covariance.T, lower=True, overwrite_a=True)
        weights = blas.dtrsm(1.0, lower, draws.weights(self.points, width), lower=True, trans_a=True)
        return weights.T.astype(np.float32) @ _rbf(inducing, inputs / scale)


@register
class GpFamily(Family):
    """Every column is a draw from one process over a few hidden causes."""

    name = "gp"
    position = 40

    def sample(self, model: Model) -> Table:
        process, readout, draws = model.part(Gp), model.part(Readout), model.draws
        hidden = draw_causes(model, process.dimensions).units
        x = model.add_noise(process(hidden, model.features, draws))
        graph = CausalGraph.chain(["causes", "features", "score"], ["gp", readout.form], [1] * model.features, 2)
        return Table(x, readout(x, draws), draws.n_support, graph=graph)


def _rbf(left: Floats, right: Floats) -> Floats:
    """exp(-|l - r|² / 2) between the columns of `left` and those of `right`."""
    exponent = np.dot(left.T, right)  # unlike @, it reaches BLAS for one dimension too
    _subtract_half_norms(exponent, left, right)
    return np.exp(exponent, out=exponent)


@kernel
def _subtract_half_norms(products: Floats, left: Floats, right: Floats) -> None:
    half, right_norms = np.float32(0.5), np.empty((1, right.shape[1]), np.float32)[0]
    for column in range(len(right_norms)):
        right_norms[column] = 0
        for unit in range(len(right)):
            right_norms[column] += half * right[unit, column] * right[unit, column]
    for line in range(len(products)):
        values, left_norm = products[line], np.float32(0)
        for unit in range(len(left)):
            left_norm += half * left[unit, line] * left[unit, line]
        for column in range(len(values)):  # the floor keeps subnormals out
            values[column] = max(values[column] - right_norms[column] - left_norm, np.float32(-30))
