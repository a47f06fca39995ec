"""One file of any format as `Cells`."""

import csv
import io
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from factory.errors import FactoryError
from factory.study.tables.arff import read_arff
from factory.study.tables.cells import Cells
from factory.study.tables.delimited import read_delimited

FORMATS = (".parquet", ".csv", ".tsv", ".arff")
COMPRESSIONS = (".gz", ".bz2", ".zst", ".lz4")  # which Arrow knows by their suffix


def name_and_format(path: Path) -> tuple[str, str | None]:
    """("sales", ".csv") for sales.csv.gz. The format is None if it is not one that is read."""
    inner = Path(path.stem) if path.suffix.lower() in COMPRESSIONS else path
    return (inner.stem, inner.suffix.lower()) if inner.suffix.lower() in FORMATS else (path.name, None)


def read_file(path: Path, target: str | None) -> Cells:
    """The cells of a file. `target` tells the header of a CSV file from the titles above it."""
    _, file_format = name_and_format(path)
    if file_format is None:
        raise FactoryError(f"its name ends in none of {', '.join(FORMATS)}: unpack it, or save it as one of these")
    try:
        with pa.input_stream(path) as stream:
            if file_format == ".parquet":
                return from_arrow(pq.ParquetFile(stream.read_buffer()).read())
            text = io.TextIOWrapper(io.BytesIO(stream.read()), encoding="utf-8-sig").read()
        return read_arff(text) if file_format == ".arff" else read_delimited(text, target)
    except UnicodeDecodeError as error:
        raise FactoryError("it is not UTF-8 text: save it again as UTF-8") from error
    except (OSError, pa.ArrowException, csv.Error) as error:
        raise FactoryError(str(error)) from error


def from_pandas(features: pd.DataFrame, target: pd.Series) -> Cells:
    return from_arrow(pa.Table.from_pandas(pd.concat([features, target], axis=1), preserve_index=False))


def from_arrow(table: pa.Table) -> Cells:
    """With pandas' index first, where its CSV files have it."""
    saved = table.schema.pandas_metadata or {}
    index = tuple(name for name in saved.get("index_columns", ()) if isinstance(name, str))
    # Parquet gives categories back as such only if they are text.
    declared = {column["field_name"] for column in saved.get("columns", ()) if column["pandas_type"] == "categorical"}
    table = table.select(sorted(range(table.num_columns), key=lambda position: table.field(position).name not in index))
    columns = [_plain_type(name, column) for name, column in zip(table.column_names, table.columns, strict=True)]
    columns = [c.dictionary_encode() if n in declared else c for n, c in zip(table.column_names, columns, strict=True)]
    return Cells(pa.table(columns, names=table.column_names), index=index)


def _plain_type(name: str, column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Arrow has many types of text, and pandas stores its periods and intervals as types of its own."""
    kind = column.type
    if isinstance(kind, pa.BaseExtensionType):
        return pa.chunked_array([column.to_pandas().astype(object).map(str, na_action="ignore")], pa.large_string())
    if pa.types.is_nested(kind):
        raise FactoryError(f"column {name!r} holds {kind}, not one value per row: flatten it, or remove it")
    if ("string" not in str(kind) and "binary" not in str(kind)) or pa.types.is_dictionary(kind):
        return column
    try:
        return column.cast(pa.large_binary()).cast(pa.large_string())
    except pa.ArrowInvalid:
        raise FactoryError(f"column {name!r} holds bytes that are not UTF-8 text: remove it") from None
