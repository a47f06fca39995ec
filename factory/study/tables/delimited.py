"""CSV and TSV text as columns of text. Arrow splits the rows."""

import csv
import io
import re
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from factory.errors import FactoryError
from factory.study.tables.cells import Cells, is_blank, no_target, positions_of

DELIMITERS = ",;\t|"
HEADER_WITHIN = 50  # lines
BLOCK_BYTES = 1 << 24  # Arrow needs a whole row in one block
NUMBER = re.compile(r"[-+]?\d+([.,]\d+)?")


def read_delimited(text: str, target: str | None) -> Cells:
    """The rows below the header, which is the first line of names that holds `target`, if one is given."""
    *head, rest = (text + "\n").split("\n", HEADER_WITHIN + 1)
    delimiter, header_line, (header, *below) = _find_header(head, target)
    names = _column_names(header, list(filter(any, below)) or [header])
    body = "\n".join([*head[header_line:], rest])
    cells = split_rows(body, names, header_line + 1, delimiter=delimiter)
    if '"' in body and len(cells.table) < body.rstrip().count("\n") + 1:
        _refuse_open_quote(body, delimiter, header_line + 1)
    for position in positions_of(target, names) if target else ():
        _refuse_repeated_header(cells, position)
    return replace(_without_empty_margins(cells), typed=False, decimal_point=delimiter == ",")


def split_rows(text: str, names: list[str], first_line: int, **dialect: Any) -> Cells:
    """The rows that are not blank. `text` starts on `first_line` of its file, and `dialect` is for `ParseOptions`."""
    keys = [str(position) for position in range(len(names))]  # names may repeat
    # Arrow's errors count from the first line, and it takes a line of spaces for a row of one cell.
    lines = re.sub(r"\n[ \t]+(?=\n)", "\n", "\n" * (first_line - 1) + text + "\n")
    table = pyarrow.csv.read_csv(
        pa.py_buffer(lines.encode()),
        pyarrow.csv.ReadOptions(column_names=keys, use_threads=False, block_size=BLOCK_BYTES),
        pyarrow.csv.ParseOptions(ignore_empty_lines=False, newlines_in_values=True, **dialect),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(keys, pa.large_string())),
    )

    def place(row: int) -> str:
        breaks_in_cells = sum(pc.sum(pc.count_substring(column[:row], "\n")).as_py() or 0 for column in table.columns)
        return f"line {1 + row + breaks_in_cells}"

    blank = np.all([is_blank(column) for column in table.columns], axis=0)
    return Cells(table.rename_columns(names), place).where(~blank)


def _refuse_open_quote(text: str, delimiter: str, first_line: int) -> None:
    """Arrow lets a quote that is never closed swallow the rows after it."""
    reader, line = csv.reader(io.StringIO(text), delimiter=delimiter, strict=True), first_line
    try:
        for _ in reader:
            line = first_line + reader.line_num
    except csv.Error:
        raise FactoryError(f"line {line} opens a quote that does not end with its cell: close it") from None


def _records(lines: list[str], delimiter: str) -> tuple[list[list[str]], list[int]]:
    """The rows, and the line on which each ends."""
    reader = csv.reader(lines, delimiter=delimiter)
    records = [([" ".join(cell.split("\n")).strip() for cell in row], reader.line_num) for row in reader]
    return [row for row, _ in records], [line for _, line in records]


def _find_header(lines: list[str], target: str | None) -> tuple[str, int, list[list[str]]]:
    """The delimiter, the line on which the header ends, and the header with some rows below it."""
    splits = {delimiter: _records([line + "\n" for line in lines], delimiter) for delimiter in DELIMITERS}
    for position in range(HEADER_WITHIN):
        for delimiter, (rows, ends) in splits.items():
            row = rows[position] if position < len(rows) else []
            if _filled(row) > 1 and (not target or positions_of(target, row)) and not _is_data(rows, position):
                return delimiter, ends[position], rows[position:]
    widest = max((row for rows, _ in splits.values() for row in rows), key=_filled)
    if _filled(widest) < 2 or not target:
        raise FactoryError("it has no header of names parted by commas, semicolons, tabs or bars")
    raise no_target(target, [name for name in widest if name])


def _filled(row: list[str]) -> int:
    """The first cell always counts, since a header leaves it empty above row numbers."""
    return 1 + sum(map(bool, row[1:]))


def _is_data(rows: list[list[str]], position: int) -> bool:
    """Whether a row that holds the target's name has a header above it, and not just titles."""
    row, has_numbers = rows[position], any(map(NUMBER.fullmatch, rows[position]))
    if has_numbers and any(_filled(above) >= max(2, _filled(row) - 1) for above in rows[:position]):
        return True
    return position > 0 and _filled(rows[position - 1]) >= _filled(row)


def _column_names(header: list[str], rows: list[list[str]]) -> list[str]:
    """One name per cell of a row. Delimiters may trail on either line, and R gives its row names no header cell."""
    named = header[: max(position for position, name in enumerate(header) if name) + 1]
    if len(rows[0]) > len(header) and rows[0][-1]:
        has_row_names = len({row[0] for row in rows}) == len(rows) and "." not in rows[0][0]
        return ["", *header] if has_row_names and all(len(row) > len(header) for row in rows[:2]) else header
    return named + [""] * (len(rows[0]) - len(named))


def _refuse_repeated_header(cells: Cells, target: int) -> None:
    table, name = cells.table, cells.table.column_names[target]
    for row in np.flatnonzero(pc.equal(pc.utf8_trim_whitespace(table[target]), name))[:1]:
        if [column[row].as_py().strip() for column in table.columns] == table.column_names:
            raise FactoryError(f"{cells.place(row)} repeats the header: remove it")
        if any(map(NUMBER.fullmatch, table.column_names)):
            raise FactoryError(f"its first row is data, as {cells.place(row)} also has {name!r}: add a header")


def _without_empty_margins(cells: Cells) -> Cells:
    """Drop the columns that have neither name nor values. Only row names, which come first, may lack just the name."""
    names, kept = cells.table.column_names, []
    for position, column in enumerate(cells.table.columns):
        if not names[position] and is_blank(column).all():
            continue
        if not names[position] and any(names[:position]):
            raise FactoryError(f"column {position + 1} has values but no name: name it, or remove it")
        kept.append(position)
    return replace(cells, table=cells.table.select(kept))
