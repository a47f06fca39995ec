"""The Gaussian-process mechanism: RBF draws by Cholesky on inducing points, interpolated to every row."""

import numpy as np
from scipy.linalg import blas, lapack

from factory.draws import Draws, Floats
from factory.knobs import integer, log_uniform
from factory.scm.linear import mix
from factory.scm.model import Mechanism

JITTER = 1e-3


class Gp(Mechanism):
    lengthscale: float = log_uniform(0.2, 20)
    dimensions: int = integer(1, 16)  # more inputs than this are first projected down
    points: int = integer(2, 512)  # support rows on which the draw is exact

    def __call__(self, inputs: Floats, width: int, draws: Draws) -> Floats:
        if len(inputs) > self.dimensions:
            inputs = mix(inputs, self.dimensions, draws)
        x = inputs / self.lengthscale
        points = min(self.points, draws.n_support)
        half_norms = 0.5 * np.square(x).sum(axis=0)
        covariance = x[:, :points].T @ x  # [points, rows]
        covariance -= half_norms
        covariance -= half_norms[:points, None]
        np.exp(np.maximum(covariance, -30, out=covariance), out=covariance)  # the floor keeps subnormals out
        # f = K(x, Z) L⁻ᵀ ε, where L Lᵀ = K(Z, Z).
        lower, _ = lapack.dpotrf(covariance[:, :points] + JITTER * np.eye(points), lower=True)
        weights = blas.dtrsm(1.0, lower, draws.weights(points, width), lower=True, trans_a=True)
        return weights.T.astype(np.float32) @ covariance
