"""Engineered columns: noisy copies."""

from factory.prior.draws import Draws, Indices
from factory.prior.knobs import fraction, log_uniform
from factory.prior.registry import register
from factory.prior.table import Module, Table


@register
class Duplicates(Module):
    name = "duplicates"
    position = 40
    p = 0.12

    share: float = fraction(default=(0.03, 0.1))
    noise: float = log_uniform(default=(0.02, 0.3))

    def apply(self, table: Table, draws: Draws) -> Indices:
        columns = table.new_columns(table.count(self.share))
        sources = draws.below(table.kept, len(columns))
        table.x[columns] = table.z(sources) + self.noise * draws.normal(len(columns))
        table.graph.add_derived(self.name, columns, sources[:, None])
        return columns
