"""Engineered columns: noisy copies."""

from factory.prior.draws import Draws, Indices
from factory.prior.knobs import fraction, log_uniform
from factory.prior.table import Module, Table


class Duplicates(Module):
    share: float = fraction()
    noise: float = log_uniform()

    def apply(self, table: Table, draws: Draws) -> Indices:
        columns = table.claim(table.count(self.share))
        table.x[columns] = table.z(draws.below(table.kept, len(columns))) + self.noise * draws.normal(len(columns))
        return columns
