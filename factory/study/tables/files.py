"""Parquet, ARFF and CSV files as typed columns."""

import csv
import io
import re
from collections.abc import Callable, Sequence
from pathlib import Path

import arff
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from factory.errors import FactoryError, suggestion
from factory.study.tables.cells import typed_columns

DELIMITERS = ",;\t|"
HEADER_WITHIN = 50
# What pandas calls a saved index. It gives away the label of a sorted table.
ROW_NUMBER = re.compile(r"Unnamed: 0(\.\d+)*")


def read_file(path: Path, target: str) -> tuple[pd.DataFrame, pd.Series]:
    """The features and the target of one file."""
    if path.suffix.lower() not in READERS:
        raise FactoryError(f"its name ends in none of {', '.join(READERS)}")
    try:
        frame = READERS[path.suffix.lower()](path, target)
    except UnicodeDecodeError as error:
        raise FactoryError("it is not UTF-8 text: save it again as UTF-8") from error
    except (arff.ArffException, csv.Error, pa.ArrowException) as error:
        raise FactoryError(str(error)) from error
    names = [str(name) for name in frame.columns]
    found = _positions(names, target)
    if len(found) != 1:
        raise FactoryError(f"{len(found)} columns are named {target!r}") if found else _no_target(names, target)
    features = [i for i, name in enumerate(names) if i != found[0] and not ROW_NUMBER.fullmatch(name)]
    return frame.iloc[:, features], frame.iloc[:, found[0]]


def _positions(names: Sequence[str], target: str) -> list[int]:
    exact = [i for i, name in enumerate(names) if name == target]
    return exact or [i for i, name in enumerate(names) if name.strip().casefold() == target.strip().casefold()]


def _no_target(names: Sequence[str], target: str) -> FactoryError:
    hint = suggestion(target, names) if 0 < len(names) <= 30 else f"it has {len(names)} columns"
    return FactoryError(f"it has no column {target!r}; name the label with --target ({hint})")


def _read_parquet(path: Path, target: str) -> pd.DataFrame:
    table = pq.read_table(path)
    for position, field in enumerate(table.schema):
        if pa.types.is_nested(field.type):
            raise FactoryError(f"column {field.name!r} holds {field.type}, not one value a row")
        if pa.types.is_decimal(field.type):
            table = table.set_column(position, field.name, table[position].cast(pa.float64()))
    return table.to_pandas(date_as_object=False)


def _read_arff(path: Path, target: str) -> pd.DataFrame:
    content = arff.loads(path.read_text(encoding="utf-8-sig"))
    frame = pd.DataFrame(content["data"], columns=[name for name, _ in content["attributes"]], dtype=object)
    return frame.astype({name: float for name, kind in content["attributes"] if kind in ("NUMERIC", "REAL", "INTEGER")})


def _read_csv(path: Path, target: str) -> pd.DataFrame:
    text = path.read_text(encoding="utf-8-sig")
    delimiter, header_line = _find_header(text, target)
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
    numbered = ((reader.line_num, row) for row in reader)
    rows = {line: row for line, row in numbered if line >= header_line and any(map(str.strip, row))}
    header = rows.pop(min(rows))
    width = max(i + 1 for i, name in enumerate(header) if name.strip())
    for line, row in rows.items():
        if len(row) < width or any(map(str.strip, row[width:])):
            raise FactoryError(f"line {line} has {len(row)} cells, but the header names {width}")
        if row == header:
            raise FactoryError(f"line {line} repeats the header")
    cells = pd.DataFrame([row[:width] for row in rows.values()], index=list(rows), columns=header[:width], dtype=str)
    nameless = cells.columns.str.fullmatch(r"\s*")
    for position in nameless.nonzero()[0]:
        if position and cells.iloc[:, position].str.strip().any():  # the first is a saved row number
            raise FactoryError(f"column {position + 1} has values but no name: name it, or remove it")
    return typed_columns(cells.loc[:, ~nameless], delimiter)


def _find_header(text: str, target: str) -> tuple[str, int]:
    """The delimiter and the line number of the header, which is the first row that names the target."""
    widest: list[str] = []
    for number, line in enumerate(text.split("\n", HEADER_WITHIN)[:HEADER_WITHIN], start=1):
        for delimiter in DELIMITERS:
            row = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            names = [name for name in row if name.strip()]
            if len(names) > 1 and _positions(names, target):
                return delimiter, number
            widest = max(widest, names, key=len)
    if len(widest) < 2:
        raise FactoryError("it has no header of names parted by commas, semicolons, tabs or bars")
    raise _no_target(widest, target)


READERS: dict[str, Callable[[Path, str], pd.DataFrame]] = {
    ".parquet": _read_parquet,
    ".csv": _read_csv,
    ".tsv": _read_csv,
    ".arff": _read_arff,
}
