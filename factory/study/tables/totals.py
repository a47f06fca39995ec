"""Finds the totals that a spreadsheet has above or below its rows."""

import re
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from factory.errors import FactoryError
from factory.study.tables.cells import Cells, Text, is_blank, is_text
from factory.study.tables.numbers import plain_numbers, written_numbers

TOTAL = re.compile(
    r"((grand|sub|overall)[- ]?)?(totals?|totale|totaal|sum|summe|gesamt|合计|合計|итого)\b:?(?P<rest> .*)?", re.I
)
AVERAGE = re.compile(r"(average|avg|mean) ?:?", re.I)
LAST_ROWS = 3
TOLERANCE = 1e-3  # cells are often rounded after their total was taken


def without_totals(cells: Cells, target: int) -> tuple[Cells, list[str]]:
    """The rows of data, and the place of each total or average that was left out."""
    count = len(cells.table)
    edges = sorted({0, *range(count - LAST_ROWS, count)}) if count > LAST_ROWS else []
    titles = {row: title for row in edges if (title := _title(cells, row))}
    is_data = ~np.isin(np.arange(count), list(titles))
    for row, title in titles.items():
        if is_blank(cells.table[target][row : row + 1])[0] or _sums_up(cells, row, list(titles), title):
            continue
        if (total := TOTAL.fullmatch(title)) and not total["rest"]:  # "Total Energies" is a name
            raise FactoryError(
                f"{title!r} on {cells.place(row)} could be a total or a row of data, as its numbers are not the sums "
                "of the others: remove the row, or rename it"
            )
        is_data[row] = True
    if edges and not titles and _is_bare_total(cells):
        is_data[-1] = False
    return cells.where(is_data), [cells.place(row) for row in np.flatnonzero(~is_data).tolist()]


def _title(cells: Cells, row: int) -> str | None:
    """A word such as "Total" that no other row has in its column. If others do, it is a category."""
    for column in cells.table.columns:
        cell = column[row].as_py() if is_text(column) or pa.types.is_dictionary(column.type) else None
        is_title = isinstance(cell, str) and (TOTAL.fullmatch(cell.strip()) or AVERAGE.fullmatch(cell.strip()))
        if is_title and pc.sum(pc.equal(column, cell)).as_py() == 1:
            return str(cell).strip()
    return None


def _is_bare_total(cells: Cells) -> bool:
    """A last row with no title, in which every cell that is not empty is its column's sum."""
    last = len(cells.table) - 1
    filled = [position for position, column in enumerate(cells.table.columns) if not is_blank(column[last:])[0]]
    return bool(filled) and all(
        _sums_up(replace(cells, table=cells.table.select([position])), last, [last], "Total") for position in filled
    )


def _sums_up(cells: Cells, row: int, titled: list[int], title: str) -> bool:
    """Whether a number in `row` is its column's sum or mean, as `title` says, the `titled` rows apart."""
    for name, column in zip(cells.table.column_names, cells.table.columns, strict=True):
        for values in _as_numbers(name, column, cells):
            others = np.delete(values, titled)
            others = others[np.isfinite(others)]
            if values[row] and np.count_nonzero(others) > 1 and np.ptp(others):
                summary = others.sum() if TOTAL.fullmatch(title) else others.mean()
                if np.isclose(values[row], summary, rtol=TOLERANCE, atol=0):
                    return True
    return False


def _as_numbers(name: str, column: pa.ChunkedArray, cells: Cells) -> list[np.ndarray]:
    """The column under each decimal mark that fits it."""
    if pa.types.is_integer(column.type) or pa.types.is_floating(column.type) or pa.types.is_decimal(column.type):
        return [np.asarray(column.cast(pa.float64(), safe=False))]
    try:
        numbers = is_text(column) and (plain_numbers(column) or written_numbers(Text(name, column, cells.place)))
    except FactoryError:  # the title itself may stand among numbers
        return []
    return list(numbers.by_mark.values()) if numbers else []
