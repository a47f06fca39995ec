"""Cells that go missing together: in the same rows, or in the rows of one category or one part of the target."""

import numpy as np
from numpy.typing import NDArray

from factory.prior.draws import Draws, Indices
from factory.prior.knobs import choice, fraction, integer, uniform
from factory.prior.realism.imputation import complete_columns, hide, imputation_knob
from factory.prior.registry import register
from factory.prior.table import NOMINAL, ORDINAL, Module, Table


@register
class StructuredMissingness(Module):
    """A row's mask depends on that row alone, by one law in support and query. So a mask may predict the target, as
    any effect of it may, and the support shows how well. No threshold, class or fill comes from a query row."""

    name = "structured_missingness"
    stage = "target"
    position = 990  # `missingness` follows, on other columns
    p = 0.2

    pattern: str = choice("rows", "block", "categorical", "category", "target")
    rate: float = uniform(0.001, 0.9, default=(0.05, 0.3))  # of the rows, unless a class or category decides them
    share: float = fraction(default=(0.5, 0.9))  # of the columns, for `rows`
    count: int = integer(1, 5000, default=(1, 5))  # of columns, for the other patterns
    exceptions: float = uniform(0, 0.5, default=(0, 0.2))  # the share of rows that go against their category or target
    imputation: str = imputation_knob()

    def apply(self, table: Table, draws: Draws) -> Indices:
        free = complete_columns(table, draws)
        categorical = free[np.isin(table.types[free], (ORDINAL, NOMINAL))]
        unit = draws.uniform(1)[0]
        if self.pattern == "categorical":  # each column in rows of its own
            columns = categorical[: self.count]
            hide(table, columns, np.full((len(columns), table.rows), self.rate, np.float32), self.imputation, draws)
            return columns
        if self.pattern == "target":
            columns, cause = free[: self.count], table.graph.target
            rows = self._target_rows(table, draws) ^ (unit < self.exceptions)
        elif self.pattern == "category":
            if not len(categorical):
                return categorical
            driver = categorical[0]
            columns, cause = free[free != driver][: self.count], table.graph.columns[driver]
            rows = _rows_of_one_level(table.x[driver], table.n_support, draws) ^ (unit < self.exceptions)
        else:
            columns = free[: table.count(self.share) if self.pattern == "rows" else max(2, self.count)]
            rows, cause = unit < self.rate, table.graph.add_node("missing rows")
        hide(table, columns, np.tile(rows.astype(np.float32), (len(columns), 1)), self.imputation, draws)
        table.graph.add_effect(cause, self.name, columns.tolist())
        return columns

    def _target_rows(self, table: Table, draws: Draws) -> NDArray[np.bool_]:
        """One class, or one tail of a regression target."""
        if table.n_classes:
            return _rows_of_one_level(table.y, table.n_support, draws)
        y = draws.signs(1)[0] * table.y
        return y > np.quantile(y[: table.n_support], 1 - self.rate)


def _rows_of_one_level(values: NDArray[np.float32], n_support: int, draws: Draws) -> NDArray[np.bool_]:
    return values == draws.rng.choice(np.unique(values[:n_support]))
