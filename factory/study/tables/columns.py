"""Decides what each column holds, by one rule for every format."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from factory.errors import FactoryError
from factory.study.tables.categories import category_codes
from factory.study.tables.cells import Cells, Text, is_text
from factory.study.tables.dates import written_dates
from factory.study.tables.identifiers import ROWS_PER_CATEGORY, has_identifier_name
from factory.study.tables.numbers import FEW_VALUES, Numbers, plain_numbers, written_numbers
from factory.study.tables.task import MAX_CLASSES


@dataclass(frozen=True)
class Column:
    """A column as numbers.

    Args:
        name: Its name in the file.
        kind: What the numbers stand for. Dates are seconds from the earliest. Categories are in the order of their
            names, and "digits" are categories that are named by whole numbers, which are kept.
        values: One per row, and NaN where the cell is missing.
    """

    name: str
    kind: Literal["number", "date", "category", "digits"]
    values: NDArray[np.float64]


def typed_columns(cells: Cells, target: int) -> list[Column]:
    """Every column of `cells`, of which number `target` holds the labels."""
    names, raw = cells.table.column_names, cells.table.columns
    found = [_read_alone(name, column, cells) for name, column in zip(names, raw, strict=True)]
    numbers = {position: column for position, column in enumerate(found) if isinstance(column, Numbers)}
    shown = {mark for column in numbers.values() if len(column.by_mark) == 1 for mark in column.by_mark}
    # Where even measurements were saved as text, that digits are text says nothing about them.
    text_is_declared = cells.typed and not (shown and all(map(is_text, raw)))

    columns = []
    for position, (name, column) in enumerate(zip(names, found, strict=True)):
        if isinstance(column, Numbers):
            values = column.choose(shown, cells.decimal_point)
            could_be_codes = column.whole_digits and text_is_declared and name not in cells.partitions
            if not (could_be_codes and _repeats_like_codes(values, position == target)):
                column = Column(name, "number", values)
            elif np.isnan(values).sum() == raw[position].null_count:
                column = Column(name, "digits", values)
            else:  # beside codes, a word such as "None" is one more category
                column = Text(name, raw[position], cells.place)
        if isinstance(column, Text):
            writes_na = (
                not cells.typed
                and column.values.eq("NA").any()
                and any(pc.index(raw[i], "NA").as_py() >= 0 for i in numbers)
            )
            codes = category_codes(column, typed=cells.typed, is_target=position == target, na_among_numbers=writes_na)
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
            return Column(name, "date", seconds)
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
    ticks = ticks.cast(pa.decimal128(20)) if pa.types.is_int64(ticks.type) else ticks  # centuries overflow in ns
    return np.asarray(pc.subtract(ticks, pc.min(ticks)).cast(pa.float64(), safe=False)) / per_second


def _repeats_like_codes(values: NDArray[np.float64], is_target: bool) -> bool:
    """Whether whole numbers that were saved as text name categories, and are not counts or prices."""
    present = values[np.isfinite(values)]
    distinct = np.unique(present)
    if len(distinct) <= FEW_VALUES:
        return len(distinct) > 0
    if is_target:
        return bool((np.diff(distinct) == 1).all()) and len(distinct) <= MAX_CLASSES
    return len(distinct) <= min(MAX_CLASSES, len(present) / ROWS_PER_CATEGORY)
