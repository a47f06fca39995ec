"""A user's function `make(shape, rng)` as a generator."""

from collections.abc import Callable
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from factory.errors import FactoryError, suggestion
from factory.prior import guards
from factory.prior.draws import Draws, Floats, Indices, unit_draw
from factory.prior.generators.staged import StagedGenerator
from factory.prior.kernels import kernel
from factory.prior.omega import Omega
from factory.prior.plugins import import_plugin
from factory.prior.shapes import Shape
from factory.prior.table import Table
from manifests.episode import IMPUTATIONS

MEAN, CONSTANT = map(IMPUTATIONS.index, ("mean", "constant"))


class TableShape(NamedTuple):
    """What a user's function is asked for."""

    rows: int
    features: int
    n_support: int
    n_classes: int  # 0 for regression


class FunctionGenerator(StagedGenerator):
    sections = ("quality", "realism", "shift", "curriculum")
    # Only a table that cannot be trained on is drawn again, so that the function's distribution stays its own.
    defaults = MappingProxyType({"quality": {"min_active": 0, "max_majority": 1}})
    limitations = (
        "No leakage contract: the generator's function sees support and query rows together.",
        "No record of ω for the function's own choices, and no causal graph.",
    )

    def __init__(self, name: str) -> None:
        module, _, function = name.partition(":")
        self.name, self.code = name, ((module, function),)

    def _function(self) -> Callable[[TableShape, np.random.Generator], Any]:
        [(module, name)] = self.code
        members = vars(import_plugin(module))
        if not callable(members.get(name)):
            public = [key for key, value in members.items() if callable(value) and not key.startswith("_")]
            raise FactoryError(f"the module {module} has no function {name!r}: {suggestion(name, public)}")
        return members[name]

    def check_installed(self) -> None:
        self._function()

    def draw_table(self, shape: Shape, omega: Omega, draws: Draws) -> Table:
        low, high = omega.settings.shape.classes
        n_classes = 0 if shape.regression else low + int(unit_draw(b"classes/count", omega.key) * (high - low + 1))
        omega.scm = {"family": self.name, "classes_asked": n_classes}
        make = self._function()
        # A plain seed gives a generator that can `spawn`, as users' code may expect.
        rng = np.random.default_rng(draws.rng.bit_generator.random_raw(2))
        with guards.guarded(f"the generator {self.name}"):
            result = make(TableShape(shape.rows, shape.features, shape.n_support, n_classes), rng)
            if not isinstance(result, tuple | list) or len(result) != 2:
                raise FactoryError(f"it returned a {type(result).__name__}, and should return the pair x, y")
            x = guards.checked_array(result[0], "x", (shape.rows, shape.features), allow_nan=True)
            y = guards.checked_array(result[1], "y", (shape.rows,))
            if n_classes:
                guards.check_labels(y, n_classes)
        if n_classes:  # classes that came out empty leave no gap
            present = np.bincount(y.astype(np.intp)) > 0
            y, n_classes = (present.cumsum() - 1).astype(np.float32)[y.astype(np.intp)], max(int(present.sum()), 2)
        table = Table(np.ascontiguousarray(x.T), y, shape.n_support, n_classes=n_classes)
        _impute(table.x, table.missing, table.n_support, table.imputation)
        return table

    def finish(self, table: Table, flat: list[int], omega: Omega, draws: Draws) -> Indices:
        """A table that no module touched is stored as the function made it."""
        return super().finish(table, [], omega, draws) if omega.modules else np.arange(table.width)


@kernel
def _impute(x: Floats, missing: NDArray[np.bool_], n_support: int, methods: Indices) -> None:
    """NaN becomes a missing cell at the mean of its column's observed support, or at 0 if there is none."""
    for column in range(len(x)):
        values, mask = x[column], missing[column]
        for row in range(len(values)):
            mask[row] = np.isnan(values[row])
        if not mask.any():
            continue
        total, observed = 0.0, 0
        for row in range(n_support):
            if not mask[row]:
                total, observed = total + values[row], observed + 1
        fill, methods[column] = np.float32(total / max(observed, 1)), MEAN if observed else CONSTANT
        for row in range(len(values)):
            values[row] = fill if mask[row] else values[row]
