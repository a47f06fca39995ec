"""Decides what each column holds, by one rule for every format."""

from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from factory.errors import FactoryError
from factory.study.tables.categories import category_codes
from factory.study.tables.cells import Cells, Text, has_match, is_text
from factory.study.tables.dates import written_dates
from factory.study.tables.identifiers import ROWS_PER_CATEGORY, has_identifier_name
from factory.study.tables.numbers import FEW_VALUES, Numbers, plain_numbers, written_numbers
from factory.study.tables.task import MAX_CLASSES


class Column(NamedTuple):
    name: str
    kind: Literal["number", "date", "category"]
    values: NDArray[np.float64]  # NaN where a cell is missing; dates are seconds from the earliest


def typed_columns(cells: Cells, target: int, *, target_is_quantity: bool) -> list[Column]:
    """Every column of `cells`, of which number `target` holds the labels."""
    names, raw = cells.table.column_names, cells.table.columns
    found = [_read_alone(name, column, cells) for name, column in zip(names, raw, strict=True)]
    numbers = {position: column for position, column in enumerate(found) if isinstance(column, Numbers)}
    shown = {mark for column in numbers.values() if len(column.by_mark) == 1 for mark in column.by_mark}
    # Where even measurements were saved as text, that digits are text says nothing about them.
    text_is_declared = cells.typed and not (shown and all(map(is_text, raw)))
    writes_na = not cells.typed and any(pc.index(raw[position], "NA").as_py() >= 0 for position in numbers)

    columns = []
    for position, (name, column) in enumerate(zip(names, found, strict=True)):
        is_target = position == target
        if isinstance(column, Numbers):
            is_usual = cells.decimal_point and column.doubt and len(shown) != 1 and not has_match(raw[position], ",")
            column = Column(name, "number", column.choose({"."} if is_usual else shown))
            could_be_codes = text_is_declared and not (is_target and target_is_quantity)
            if could_be_codes and _are_codes(raw[position], column.values, is_target):
                column = Text(name, raw[position], cells.place)
        if isinstance(column, Text):
            codes = category_codes(column, typed=cells.typed, is_target=is_target, na_among_numbers=writes_na)
            column = Column(name, "category", codes)
        columns.append(column)
    return columns


def _read_alone(name: str, column: pa.ChunkedArray, cells: Cells) -> Column | Numbers | Text:
    """As far as a column can be read without the others. What is left as `Text` holds categories."""
    if pa.types.is_dictionary(column.type) or pa.types.is_boolean(column.type):
        return Text(name, column.cast(pa.large_string()), cells.place)
    if pa.types.is_temporal(column.type):
        return Column(name, "date", _seconds(column))
    if not is_text(column):
        # Arrow rounds a decimal to the nearest float only by way of text.
        exact = column.cast(pa.string()) if pa.types.is_decimal(column.type) else column
        return Column(name, "number", np.asarray(exact.cast(pa.float64(), safe=False)))
    if numbers := plain_numbers(column):
        return numbers
    text = Text(name, column, cells.place)
    if not text.values.str.contains("[0-9]").any():
        return text
    try:
        if (seconds := written_dates(text)) is not None:
            return Column(name, "date", text.per_row(seconds))
        return written_numbers(text) or text
    except FactoryError:
        if has_identifier_name(name):  # C536379 beside 536365 is no spoiled number
            return text
        raise


def _seconds(column: pa.ChunkedArray) -> NDArray[np.float64]:
    if pa.types.is_date(column.type):
        column = column.cast(pa.timestamp("s"), safe=False)
    ticks = column.cast(pa.int32() if column.type.bit_width == 32 else pa.int64())
    per_second = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}[column.type.unit]
    ticks = ticks.cast(pa.decimal128(20))  # centuries overflow in ns
    return np.asarray(pc.subtract(ticks, pc.min(ticks)).cast(pa.float64(), safe=False)) / per_second


def _are_codes(written: pa.ChunkedArray, values: NDArray[np.float64], is_target: bool) -> bool:
    """Whether numbers that were saved as text name categories, and are not counts or prices."""
    distinct = np.unique(values[np.isfinite(values)])
    if len(distinct) > MAX_CLASSES or has_match(written, r"[^-+\d\s]\s*\d|\d\s*[^\d\s]"):  # more than digits
        return False
    repeats = (np.diff(distinct) == 1).all() if is_target else len(distinct) <= len(values) / ROWS_PER_CATEGORY
    return len(distinct) <= FEW_VALUES or bool(repeats)
