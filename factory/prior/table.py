"""The table that modules work on, and the contract that they share."""

from typing import Any, ClassVar, Literal

import numpy as np

from factory.errors import FactoryError
from factory.prior.causal_graph import UNKNOWN, CausalGraph
from factory.prior.columns import deviations, standardise
from factory.prior.draws import Draws, Floats, Indices
from factory.prior.knobs import Knobs
from manifests.episode import COLUMN_TYPES

CONTINUOUS, BOUNDED, COUNT, ORDINAL, NOMINAL = map(
    COLUMN_TYPES.index, ("continuous", "bounded", "count", "ordinal", "nominal")
)
GROUPS = ("realism", "shift")


def kept_columns(width: int) -> int:
    """How many columns, from the first, no module may replace."""
    return width - width // 3


class Table:
    """Features with each column's mask, type, imputation and history, and the target.

    Args:
        x: float32 [columns, rows], in falling order of importance to the target. They are shuffled only at the end.
        y: float32 [rows].
        n_support: The first rows, on which alone anything may be fitted.
        types: Each column's position in `COLUMN_TYPES`. By default all are continuous.
        n_classes: Left out, `y` is a score, which the pipeline turns into the target. Given, `y` is the target
            already: labels from 0, or a regression target if this is 0.
        graph: The task's ground truth, if it is known.
    """

    def __init__(
        self,
        x: Floats,
        y: Floats,
        n_support: int,
        types: Indices | None = None,
        *,
        n_classes: int | None = None,
        graph: CausalGraph | None = None,
    ) -> None:
        self.x, self.y, self.n_support = x, y, n_support
        self.width, self.rows = x.shape
        self.has_target, self.n_classes = n_classes is not None, n_classes or 0
        self.types = np.array([CONTINUOUS] * self.width, np.intp) if types is None else types
        self.missing = np.zeros(x.shape, np.bool_)
        self.imputation = np.zeros(self.width, np.intp)
        self.kept = kept_columns(self.width)
        self.has_graph, self.graph = graph is not None, graph or CausalGraph(columns=[UNKNOWN] * self.width)
        self.not_in_graph: list[str] = []  # the modules that ran, and whose effects the graph may not show
        self._replaced = 0
        self._shaped_by: dict[str, set[int]] = {}

    def z(self, columns: Indices) -> Floats:
        """A copy of some columns, standardised on the support."""
        return standardise(self.x.take(columns, axis=0), self.n_support)

    def deviation(self, columns: Indices) -> Floats:
        """The support deviations of some columns, as [columns, 1]."""
        return deviations(self.x.take(columns, axis=0), self.n_support)

    def score(self) -> Floats:
        """A copy of the target, standardised on the support."""
        return standardise(self.y[None], self.n_support)[0]

    def pick(self, share: float, draws: Draws) -> Indices:
        """That share of the columns, from the continuous ones; fewer, or none, if they have run out.

        Args:
            share: Of all the table's columns, from 0 to 1.
            draws: The module's own randomness.
        """
        return draws.shuffled(self.continuous())[: self.count(share)]

    def continuous(self) -> Indices:
        """The continuous columns, in order."""
        return np.logical_not(self.types).nonzero()[0]  # their code is 0, and comparing with it takes twice as long

    def count(self, share: float) -> int:
        """That share of the width, and at least 1 unless the share is 0."""
        return round(share * self.width) or int(share > 0)

    def new_columns(self, count: int) -> Indices:
        """Up to `count` columns to overwrite, from the last third. Once that is used up, the oldest new ones go."""
        spare = self.width - self.kept
        columns = [self.width - 1 - (self._replaced + offset) % spare for offset in range(min(count, spare))]
        self._replaced += len(columns)
        self.reset(columns)
        return np.array(columns, np.intp)

    def reset(self, columns: list[int]) -> None:
        """Forget what these columns were, before new values are written to them."""
        for column in columns:
            self.types[column], self.missing[column], self.imputation[column] = CONTINUOUS, False, 0
            self.graph.columns[column] = UNKNOWN
        for shaped in self._shaped_by.values():
            shaped.difference_update(columns)

    def record(self, module: str, columns: Indices | None) -> None:
        """Note the columns that a module shaped. A new one whose origin it did not give becomes a root."""
        if columns is not None:
            self._shaped_by[module] = set(columns.tolist())
        if self.has_graph and UNKNOWN in self.graph.columns:
            root = self.graph.add_node(module)
            self.graph.columns = [root if node == UNKNOWN else node for node in self.graph.columns]

    def columns_by_module(self, order: Indices) -> dict[str, list[int]]:
        """Where the columns that each module shaped stand once they are put in `order`."""
        place = order.argsort().tolist()
        return {module: sorted([place[column] for column in shaped]) for module, shaped in self._shaped_by.items()}


class Module(Knobs):
    """One realism or shift step. It fits on support rows only, and takes per-row noise from `draws`."""

    group: ClassVar[str] = "realism"  # or "shift"
    # "score": while the target is a real-valued score. "target": once it is classes or a regression target.
    stage: ClassVar[Literal["score", "target"]] = "score"
    task: ClassVar[Literal["classification", "regression"] | None] = None  # None: both
    p: ClassVar[float] = 1  # the share of tasks that get it once it is on, unless a recipe gives another
    # For a plugin's module: whether the causal graph stays true, because each column, and the target, depends only
    # on itself and on noise, or because `apply` adds its other effects to `table.graph`.
    keeps_graph: ClassVar[bool] = False

    def apply(self, table: Table, draws: Draws) -> Indices | None:
        """Change `table` in place. Return the columns that changed, or None if only the target can.

        Args:
            table: The features and target so far, with the support rows first.
            draws: All of this module's randomness.
        """
        raise NotImplementedError

    @classmethod
    def defaults(cls) -> dict[str, Any]:
        return {"on": False, "p": cls.p} | super().defaults()

    @classmethod
    def check_declaration(cls) -> None:
        allowed = {"group": GROUPS, "stage": ("score", "target"), "task": ("classification", "regression", None)}
        for attribute, values in allowed.items():
            if getattr(cls, attribute) not in values:
                raise FactoryError(f"{cls.__name__}.{attribute} must be {' or '.join(map(repr, values))}")
