"""ARFF text as typed columns. The header is read here, and Arrow splits the rows."""

import re
from dataclasses import replace

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from factory.errors import FactoryError
from factory.study.tables.cells import Cells, Place
from factory.study.tables.delimited import split_rows

QUOTED = r"""'(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*\""""
VALUE = rf"(?:{QUOTED})|[^,\s][^,]*"
ATTRIBUTE = re.compile(rf"@attribute\s+({QUOTED}|[^\s{{]+)\s*(\{{.*\}}|\w+)\s*(.*)", re.IGNORECASE)
NUMERIC = ("numeric", "real", "integer")
# A date's pattern is written as Java's SimpleDateFormat has it.
DATE_FIELDS = {"yyyy": "%Y", "yy": "%y", "MMMM": "%B", "MMM": "%b", "MM": "%m", "M": "%m", "dd": "%d", "d": "%d"}
DATE_FIELDS |= {"HH": "%H", "H": "%H", "hh": "%I", "h": "%I", "mm": "%M", "ss": "%S", "SSS": "%f", "a": "%p"}
DATE_FIELDS |= {"EEE": "%a", "Z": "%z", "X": "%z", "XXX": "%z", "z": "%Z"}


def read_arff(text: str) -> Cells:
    """The rows below `@data`, dense or sparse."""
    data = re.search(r"^[ \t]*@data\b.*", text, re.IGNORECASE | re.MULTILINE)
    if not data:
        raise FactoryError("it has no @data line")
    attributes = _attributes(text[: data.start()])
    body = _plain_quotes(text[data.end() :])
    if "{" in body:
        zeros = [_nominal_values(kind)[0] if kind.startswith("{") else "0" for _, kind, _ in attributes]
        body = re.sub(r"(?m)^[ \t]*\{(.*)\}[ \t]*$", lambda row: _dense_row(row[1], zeros), body)
    names = [name for name, _, _ in attributes]
    first_line = text.count("\n", 0, data.start()) + 1
    cells = split_rows(body, names, first_line, quote_char="'", escape_char="\\")
    columns = [
        _declared(column, *attribute, cells.place)
        for column, attribute in zip(cells.table.columns, attributes, strict=True)
    ]
    return replace(cells, table=pa.table(columns, names=names))


def _attributes(header: str) -> list[tuple[str, str, str]]:
    """Each attribute's name, type and date pattern."""
    attributes = []
    for number, line in enumerate(map(str.strip, _plain_quotes(header).split("\n")), start=1):
        if not line or line.lower().startswith("@relation"):
            continue
        found = ATTRIBUTE.fullmatch(line)
        if not found or not (found[2].startswith("{") or found[2].lower() in (*NUMERIC, "string", "date")):
            raise FactoryError(f"line {number} is no numeric, nominal, string or date attribute: {line[:60]!r}")
        attributes.append((_unquoted(found[1]), found[2], _unquoted(found[3])))
    if not attributes:
        raise FactoryError("it has no @attribute line")
    return attributes


def _plain_quotes(text: str) -> str:
    """Without comments, and quoted in the one way that Arrow is told of: single quotes, straight after a comma."""
    if not any(mark in text for mark in ('"', "%")) and not ("'" in text and re.search(r"[ \t]'", text)):
        return text

    def rewrite(found: re.Match[str]) -> str:
        quoted = found[1] or found[2] or ""
        return _quoted(_unquoted(quoted)) if quoted.startswith('"') else quoted

    return re.sub(rf"(?<![^,\n])[ \t]+({QUOTED})|({QUOTED})|(?<![^\s,}}'\"])%.*", rewrite, text)


def _unquoted(value: str) -> str:
    value = value.strip()
    return re.sub(r"\\(.)", r"\1", value[1:-1]) if re.fullmatch(QUOTED, value) else value


def _quoted(value: str) -> str:
    return "'" + re.sub(r"['\\]", r"\\\g<0>", value) + "'"


def _nominal_values(kind: str) -> list[str]:
    return re.findall(VALUE, kind[1:-1]) or ["?"]


def _dense_row(pairs: str, zeros: list[str]) -> str:
    row = list(zeros)
    for pair in re.findall(rf"(?:{QUOTED}|[^,])+", pairs.strip()):
        found = re.fullmatch(r"\s*(\d+)\s+(.+)", pair)
        if not found or int(found[1]) >= len(row):
            raise FactoryError(f"{pair!r} in a sparse row is not a position below {len(row)} and a value")
        row[int(found[1])] = found[2]
    return ",".join(row)


def _declared(column: pa.ChunkedArray, name: str, kind: str, pattern: str, place: Place) -> pa.ChunkedArray:
    """The column in its declared type. Fractions under `integer` are kept, as Weka keeps them."""
    text = pc.utf8_trim_whitespace(column)
    text = pc.if_else(pc.is_in(text, pa.array(["?", ""])), None, text)

    def refuse_unread(unread: pa.ChunkedArray, expected: str) -> None:
        if (row := pc.index(pc.and_(unread, text.is_valid()), True).as_py()) >= 0:
            raise FactoryError(f"{text[row].as_py()!r} on {place(row)} of column {name!r} is not {expected}")

    if kind.startswith("{"):
        values = pa.array([_unquoted(value).strip() for value in _nominal_values(kind)])
        refuse_unread(pc.invert(pc.is_in(text, values)), "among its declared values: add it to the @attribute line")
        return text.dictionary_encode()
    if kind.lower() == "date":
        fields = re.sub(r"'([^']*)'|([A-Za-z])\2*", lambda found: found[1] or DATE_FIELDS.get(found[0], ""), pattern)
        dates = pa.chunked_array(
            [pd.to_datetime(text.to_pandas(), format=fields or "ISO8601", errors="coerce", utc=True)]
        )
        refuse_unread(dates.is_null(), f"a date of the form {pattern or 'yyyy-MM-dd'}")
        return dates
    if kind.lower() == "string":
        return text
    try:
        return text.cast(pa.float64())
    except pa.ArrowInvalid:
        refuse_unread(pa.array(pd.to_numeric(text.to_pandas(), errors="coerce").isna()), "a number: write ? if missing")
        raise
