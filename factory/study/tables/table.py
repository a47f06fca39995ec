"""A real table as arrays, with an account of how it was read."""

import functools
import hashlib
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from factory.errors import FactoryError
from factory.study.tables.cells import Cells, is_blank, no_target, positions_of
from factory.study.tables.columns import Column, typed_columns
from factory.study.tables.float32 import as_float32
from factory.study.tables.identifiers import is_identifier
from factory.study.tables.numbers import FEW_VALUES
from factory.study.tables.task import MAX_CLASSES, are_classes
from factory.study.tables.totals import ends_with_title, rows_of_sums

MIN_ROWS = 10


@dataclass(frozen=True)
class Reading:
    """What the arrays of a table do not show.

    Args:
        target: The name of the label's column.
        features: The names of the columns of `x`.
        dates: Those of them that are seconds from the earliest date.
        shifted: The columns from which their median was taken, so that float32 can tell their values apart.
        identifiers: The columns that were left out as row numbers or identifiers.
        totals: The lines that were left out as totals or averages.
        unlabelled: How many rows were left out for lack of a label.
    """

    target: str = "target"
    features: tuple[str, ...] = ()
    dates: tuple[str, ...] = ()
    shifted: tuple[str, ...] = ()
    identifiers: tuple[str, ...] = ()
    totals: tuple[str, ...] = ()
    unlabelled: int = 0


@dataclass(frozen=True, eq=False)
class RealTable:
    """A table to score learners on.

    Args:
        name: What reports call it.
        x: [rows, features], with NaN where a cell is missing, and categories as codes 0, 1, ...
        y: [rows], as int64 in 0..n_classes-1, or as float32 for regression.
        n_classes: 0 for regression.
        categorical: [features], true for categories.
        reading: The columns' names, and what was left out.
    """

    name: str
    x: NDArray[np.float32]
    y: NDArray[Any]
    n_classes: int
    categorical: NDArray[np.bool_]
    reading: Reading = Reading()

    @functools.cached_property
    def digest(self) -> str:
        """Names the table's content, whatever the table is called."""
        content = hashlib.sha256(repr(self.n_classes).encode())
        for array in self.x, self.y, self.categorical:
            content.update(repr((array.shape, array.dtype.str)).encode() + array.tobytes())
        return content.hexdigest()[:16]


def encode(
    name: str, cells: Cells, target: str, kind: str | None, *, kind_is_shared: bool = False, keep: Collection[str] = ()
) -> RealTable:
    """The labelled rows of `cells` as arrays, without identifiers and totals.

    Args:
        name: What reports call the table.
        cells: The table as it was read.
        target: The name of the label's column.
        kind: "classes" or "quantity", if the user has said what a numeric target means.
        kind_is_shared: Whether that was said of several tables at once.
        keep: Columns that are features even if they look like identifiers.
    """
    position = _target_position(cells.table.column_names, target)
    rows, totals = len(cells.table), list[str]()
    cells = cells.where(~is_blank(cells.table[position]))  # first, since notes below a table have no label
    while len(cells.table) and ends_with_title(cells):
        totals.insert(0, cells.place(len(cells.table) - 1))
        cells = replace(cells, table=cells.table[:-1])
    _require_rows(len(cells.table))
    columns = typed_columns(cells, position, target_is_quantity=kind == "quantity" and not kind_is_shared)
    label = columns.pop(position)
    labelled = np.isfinite(label.values)
    for row in reversed(rows_of_sums(label.values)) if label.kind == "number" else ():
        totals.insert(0, cells.place(row))
        labelled[row] = False
    _require_rows(int(labelled.sum()))

    left_out = [
        column.name not in keep and is_identifier(column.name, column.kind, column.values, column.name in cells.index)
        for column in columns
    ]
    identifiers = tuple(column.name for column, out in zip(columns, left_out, strict=True) if out)
    features = [column for column, out in zip(columns, left_out, strict=True) if not out]
    if not features:
        kept_back = f" and the identifier {identifiers[0]!r}, which --keep-column would keep" if identifiers else ""
        raise FactoryError(f"it has no column besides the target{kept_back}")

    n_classes = _count_classes(label, label.values[labelled], kind, kind_is_shared)
    categorical = np.array([column.kind == "category" for column in features])
    arrays, shifted = [], []
    for column, is_coded in zip([*features, label], [*categorical, n_classes > 0], strict=True):
        values = column.values[labelled]
        if is_coded:
            values = np.where(np.isnan(values), np.nan, pd.factorize(values, sort=True)[0])
        array, is_shifted = as_float32(values, column.name)
        arrays.append(array)
        shifted += [column.name] if is_shifted else []
    y = arrays.pop()
    reading = Reading(
        target=label.name,
        features=tuple(column.name for column in features),
        dates=tuple(column.name for column in features if column.kind == "date"),
        shifted=tuple(shifted),
        identifiers=identifiers,
        totals=tuple(totals),
        unlabelled=rows - len(y) - len(totals),
    )
    x = np.column_stack(arrays)
    return RealTable(name, x, y.astype(np.int64) if n_classes else y, n_classes, categorical, reading)


def _target_position(names: list[str], target: str) -> int:
    found = positions_of(target, names)
    if len(found) > 1:
        raise FactoryError(f"{len(found)} columns are named {target!r}: rename all but the label")
    if not found:
        raise no_target(target, names)
    return found[0]


def _require_rows(rows: int) -> None:
    if rows < MIN_ROWS:
        raise FactoryError(f"it has {rows} rows with a target, and the least is {MIN_ROWS}")


def _count_classes(label: Column, y: NDArray[np.float64], kind: str | None, kind_is_shared: bool) -> int:
    values = np.unique(y)
    if len(values) < 2:
        raise FactoryError(f"the target {label.name!r} has only one value")
    own_kind = None if kind_is_shared else kind
    if label.kind != "category":
        return len(values) if are_classes(values, kind, kind_is_shared=kind_is_shared) else 0
    if len(values) > MAX_CLASSES:
        raise FactoryError(f"the target {label.name!r} has {len(values):,} classes, and the limit is {MAX_CLASSES}")
    if len(values) > max(FEW_VALUES, len(y) / 2) and own_kind != "classes":
        raise FactoryError(
            f"the target {label.name!r} has {len(values)} different texts in {len(y)} rows: if it is a quantity, "
            "write it as plain numbers, and if not, add --target-kind classes"
        )
    return len(values)
