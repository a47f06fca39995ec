"""A real table as arrays, and the rule that tells class labels from quantities."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from factory.errors import FactoryError

MIN_ROWS = 10
FEW_VALUES = 20
MAX_CLASSES = 256


@dataclass(frozen=True, eq=False)
class RealTable:
    name: str
    x: NDArray[np.float32]  # [rows, features]; NaN where missing; categories as codes 0, 1, ...
    y: NDArray[Any]  # [rows]: int64 in 0..n_classes-1, or float32 where n_classes == 0
    n_classes: int
    categorical: NDArray[np.bool_]  # [features]


def from_frame(name: str, features: pd.DataFrame, target: pd.Series, *, kind: str | None = None) -> RealTable:
    """Encode typed columns. Rows without a label are left out. `kind` settles what a numeric target means."""
    y = _as_numbers(target)
    labelled = np.isfinite(y)
    y, columns = y[labelled], [column[labelled] for _, column in features.items()]
    if not columns:
        raise FactoryError("it has no column besides the target")
    if len(y) < MIN_ROWS:
        raise FactoryError(f"it has {len(y)} rows with a target, and the least is {MIN_ROWS}")
    values, codes = np.unique(y, return_inverse=True)
    if len(values) < 2:
        raise FactoryError(f"the target {target.name!r} has only one value")
    classes = _is_categorical(target) or _are_class_codes(values, kind)
    if classes and len(values) > MAX_CLASSES:
        raise FactoryError(f"the target {target.name!r} has {len(values):,} classes, and the limit is {MAX_CLASSES}")
    return RealTable(
        name=name,
        x=np.column_stack([_as_float32(_as_numbers(column), column.name) for column in columns]),
        y=codes.astype(np.int64) if classes else _as_float32(y, target.name),
        n_classes=len(values) if classes else 0,
        categorical=np.array([_is_categorical(column) for column in columns]),
    )


def _are_class_codes(values: NDArray[np.float64], kind: str | None) -> bool:
    """Whether the distinct, sorted values of a numeric target name classes."""
    if len(values) > MAX_CLASSES:
        return False
    if kind is not None:
        return kind == "classes"
    if len(values) == 2:
        return True
    if (values != np.rint(values)).any():
        return False
    unbroken = (np.diff(values) == 1).all()
    numbered, few = unbroken and values[0] in (-1, 0, 1), len(values) <= FEW_VALUES
    if numbered == few:  # 0, 1, 2 are classes, and many scattered numbers are a quantity
        return few
    if few and unbroken and len(values) >= 5:  # a scale, such as marks from 3 to 8
        return False
    raise FactoryError(
        f"the target's {len(values)} whole numbers from {values[0]:g} to {values[-1]:g} could be classes or a "
        "quantity: add --target-kind classes or --target-kind quantity"
    )


def _is_categorical(column: pd.Series) -> bool:
    return column.dtype.kind not in "iufMm"


def _as_numbers(column: pd.Series) -> NDArray[np.float64]:
    if column.dtype.kind in "Mm":
        return (column - column.min()).dt.total_seconds().to_numpy(float, na_value=np.nan)
    if not _is_categorical(column):
        return column.to_numpy(float, na_value=np.nan)
    # Codes follow the sorted names, numbers by value, so they depend neither on row order nor on the file's format.
    codes, levels = pd.factorize(column)
    names = np.array([str(level) for level in levels], dtype=str)
    rank = np.lexsort((names, pd.to_numeric(names, errors="coerce"))).argsort()
    return np.append(rank, np.nan)[codes]


def _as_float32(values: NDArray[np.float64], column: object) -> NDArray[np.float32]:
    values = np.where(np.isfinite(values), values, np.nan)
    if (np.abs(values) > np.finfo(np.float32).max).any():
        raise FactoryError(f"column {column!r} holds {np.nanmax(np.abs(values)):g}, which is too large for float32")
    return values.astype(np.float32)
