"""Engineered columns: leading principal components, with the basis fitted on the support."""

import numpy as np

from factory.prior.draws import Draws, Indices
from factory.prior.knobs import fraction, integer
from factory.prior.table import Module, Table


class Projections(Module):
    share: float = fraction()
    sources: int = integer(2, 64)  # columns that the basis is fitted on, which also caps the rank

    def apply(self, table: Table, draws: Draws) -> Indices:
        z = table.z(draws.rng.permutation(table.kept)[: self.sources])
        columns = table.claim(min(table.count(self.share), len(z) // 2))
        support = z[:, : table.n_support]
        basis = np.linalg.eigh(support @ support.T).eigenvectors[:, ::-1][:, : len(columns)].T
        # LAPACK builds disagree on an eigenvector's sign.
        table.x[columns] = (basis * np.copysign(1, basis[:, :1])) @ z
        return columns
