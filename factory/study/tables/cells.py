"""A table as its file holds it, before its text is read as numbers, dates or categories."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from factory.errors import FactoryError, suggestion

Place = Callable[[int], str]  # names a row in a message, as "line 7" or "row 6"


def row_number(row: int) -> str:
    return f"row {row + 1}"


@dataclass(frozen=True)
class Cells:
    """What every format is read into.

    Args:
        table: The columns. Text is `large_string`, and declared categories are dictionaries.
        place: Names a row as the user would look for it.
        typed: Whether the format tells text from numbers and from missing cells, which CSV does not.
        decimal_point: Whether `1.234` is a fraction where nothing in the table shows its decimal mark.
        index: The columns that pandas saved as its index.
    """

    table: pa.Table
    place: Place = row_number
    typed: bool = True
    decimal_point: bool = True
    index: tuple[str, ...] = ()

    def where(self, kept: NDArray[np.bool_]) -> Self:
        if kept.all():
            return self
        rows, place = np.flatnonzero(kept), self.place
        return replace(self, table=self.table.filter(kept), place=lambda row: place(rows[row]))


class Text:
    """A column of text as its distinct values, so that each is read once however many rows hold it.

    Args:
        name: The column's name.
        column: Its cells.
        place: Names a row in a message.
    """

    def __init__(self, name: str, column: pa.ChunkedArray, place: Place) -> None:
        encoded = column.combine_chunks().dictionary_encode()
        values = pd.Series(pd.arrays.ArrowStringArray(encoded.dictionary))
        if not pc.all(pc.string_is_ascii(encoded.dictionary)).as_py():
            values = values.str.normalize("NFKC")
        self.name, self.values, self._place = name, values.str.strip(), place
        self._codes = encoded.indices.fill_null(len(values)).to_numpy()

    def counts(self) -> pd.Series:
        return pd.Series(np.bincount(self._codes, minlength=len(self.values))[: len(self.values)])

    def per_row(self, numbers: pd.Series) -> NDArray[np.float64]:
        """One number per row from one per distinct value. The values that `numbers` lacks are missing cells."""
        return numbers.reindex(range(len(self.values) + 1)).to_numpy(float, na_value=np.nan)[self._codes]

    def place(self, value: Any) -> str:
        return self._place(int(np.argmax(self._codes == value)))

    def cell(self, value: Any) -> str:
        return f"{self.values[value]!r} on {self.place(value)} of column {self.name!r}"


def is_text(column: pa.ChunkedArray) -> bool:
    return bool(pa.types.is_large_string(column.type))


def has_match(column: pa.ChunkedArray, pattern: str) -> bool:
    return bool(pc.any(pc.match_substring_regex(column, pattern)).as_py())


def is_blank(column: pa.ChunkedArray) -> NDArray[np.bool_]:
    blank = pc.equal(pc.utf8_trim_whitespace(column), "").fill_null(True) if is_text(column) else column.is_null()
    return np.asarray(blank, dtype=bool)


def positions_of(target: str, names: list[str]) -> list[int]:
    """The columns of that name, or failing that, of that name in another case."""
    exact = [i for i, name in enumerate(names) if name == target]
    return exact or [i for i, name in enumerate(names) if name.strip().casefold() == target.strip().casefold()]


def no_target(target: str, names: list[str]) -> FactoryError:
    hint = suggestion(target, names) if 0 < len(names) <= 30 else f"it has {len(names)} columns"
    return FactoryError(f"it has no column {target!r}; name the label with --target ({hint})")
