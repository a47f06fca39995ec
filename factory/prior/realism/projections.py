"""Engineered columns: leading principal components, with the basis fitted on the support."""

import numpy as np

from factory.prior.draws import Draws, Indices
from factory.prior.knobs import fraction, integer
from factory.prior.registry import register
from factory.prior.table import Module, Table


@register
class Projections(Module):
    name = "projections"
    position = 30
    p = 0.08

    share: float = fraction(default=(0.03, 0.1))
    sources: int = integer(2, 64, default=(4, 12))  # columns that the basis is fitted on, which also caps the rank

    def apply(self, table: Table, draws: Draws) -> Indices:
        sources = draws.permutation(table.kept)[: self.sources]
        z = table.z(sources)
        columns = table.new_columns(min(table.count(self.share), len(z) // 2))
        if not len(columns):
            return columns
        support = z[:, : table.n_support]
        basis = np.linalg.eigh(support @ support.T).eigenvectors[:, ::-1][:, : len(columns)].T
        # LAPACK builds disagree on an eigenvector's sign.
        table.x[columns] = (basis * np.copysign(1, basis[:, :1])) @ z
        table.graph.add_derived(self.name, columns, sources[None].repeat(len(columns), axis=0))
        return columns
