"""The table that modules work on, and the contract that they share."""

from typing import ClassVar, Literal

import numpy as np

from factory.prior.columns import deviations, standardise
from factory.prior.draws import Draws, Floats, Indices
from factory.prior.knobs import Knobs
from manifests.episode import COLUMN_TYPES

CONTINUOUS, BOUNDED, COUNT, ORDINAL, NOMINAL = map(
    COLUMN_TYPES.index, ("continuous", "bounded", "count", "ordinal", "nominal")
)


def kept_columns(width: int) -> int:
    """How many columns, from the first, no module may replace."""
    return width - width // 3


class Table:
    """Features as [columns, rows] with each column's mask, type, imputation and history, and the target.

    Columns arrive in falling order of importance to the target, and are shuffled only at the end.
    """

    def __init__(self, x: Floats, y: Floats, n_support: int, types: Indices | None = None) -> None:
        self.x, self.y, self.n_support = x, y, n_support
        self.width, self.rows = x.shape
        self.n_classes = 0
        self.types = np.full(self.width, CONTINUOUS) if types is None else types
        self.missing = np.zeros(x.shape, np.bool_)
        self.imputation = np.zeros(self.width, np.intp)
        self.kept = kept_columns(self.width)
        self._claimed = 0
        self._shaped_by: dict[str, set[int]] = {}

    def z(self, columns: Indices) -> Floats:
        """A standardised copy of some columns."""
        return standardise(self.x.take(columns, axis=0), self.n_support)

    def deviation(self, columns: Indices) -> Floats:
        return deviations(self.x.take(columns, axis=0), self.n_support)

    def score(self) -> Floats:
        """A standardised copy of the target."""
        return standardise(self.y[None], self.n_support)[0]

    def pick(self, share: float, draws: Draws) -> Indices:
        """That share of the columns, from the continuous ones; fewer, or none, if they have run out."""
        continuous = (self.types == CONTINUOUS).nonzero()[0]
        draws.rng.shuffle(continuous)
        return continuous[: self.count(share)]

    def count(self, share: float) -> int:
        return max(round(share * self.width), share > 0)

    def claim(self, count: int) -> Indices:
        """Up to `count` columns to overwrite, from the last third. When that is used up, the oldest claims give way."""
        spare = self.width - self.kept
        columns = [self.width - 1 - (self._claimed + offset) % spare for offset in range(min(count, spare))]
        self._claimed += len(columns)
        self.reset(columns)
        return np.array(columns, np.intp)

    def reset(self, columns: list[int]) -> None:
        """Forget what these columns were, before new values are written to them."""
        for column in columns:
            self.types[column], self.missing[column], self.imputation[column] = CONTINUOUS, False, 0
        for shaped in self._shaped_by.values():
            shaped.difference_update(columns)

    def record(self, module: str, columns: Indices) -> None:
        self._shaped_by[module] = set(columns.tolist())

    def columns_by_module(self, order: Indices) -> dict[str, list[int]]:
        """Where the columns that each module shaped stand once they are put in `order`."""
        place = order.argsort().tolist()
        return {module: sorted([place[column] for column in shaped]) for module, shaped in self._shaped_by.items()}


class Module(Knobs):
    """One realism or shift step. It fits on support rows only, and takes per-row noise from `draws`."""

    task: ClassVar[Literal["classification", "regression"] | None] = None  # None: both

    def apply(self, table: Table, draws: Draws) -> Indices | None:
        """Change `table` in place. Return the columns that changed, or None if only the target can."""
        raise NotImplementedError
