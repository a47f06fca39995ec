"""One file of any format as `Cells`."""

import csv
import io
import lzma
import zipfile
import zlib
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from factory.errors import FactoryError
from factory.study.tables.arff import read_arff
from factory.study.tables.cells import Cells
from factory.study.tables.delimited import read_delimited

FORMATS = (".parquet", ".csv", ".tsv", ".arff")
ARROW_CODECS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".lz4": "lz4"}
COMPRESSIONS = (*ARROW_CODECS, ".xz", ".zip")
# zipfile raises a RuntimeError for a password or a method that it lacks.
DAMAGED = (pa.ArrowException, csv.Error, EOFError, lzma.LZMAError, zipfile.BadZipFile, zlib.error, RuntimeError)


def name_and_format(path: Path) -> tuple[str, str | None]:
    """("sales", ".csv") for sales.csv.gz. The format is None if it is not one that is read."""
    inner = Path(path.stem) if path.suffix.lower() in COMPRESSIONS else path
    return (inner.stem, inner.suffix.lower()) if inner.suffix.lower() in FORMATS else (path.name, None)


def read_file(path: Path, target: str | None) -> Cells:
    """The cells of a file. `target` tells the header of a CSV file from the titles above it."""
    _, file_format = name_and_format(path)
    if file_format is None:
        raise FactoryError(f"its name ends in none of {', '.join(FORMATS)}: save it in one of these formats")
    try:
        if file_format == ".parquet":
            source = pa.py_buffer(_decompressed(path)) if path.suffix.lower() in COMPRESSIONS else path
            with pq.ParquetFile(source) as file:
                return from_arrow(file.read())
        text = io.TextIOWrapper(io.BytesIO(_decompressed(path)), encoding="utf-8-sig").read()
        return read_arff(text) if file_format == ".arff" else read_delimited(text, target)
    except UnicodeDecodeError as error:
        raise FactoryError("it is not UTF-8 text: save it again as UTF-8") from error
    except DAMAGED as error:
        raise FactoryError(str(error)) from error


def from_pandas(features: pd.DataFrame, target: pd.Series) -> Cells:
    return from_arrow(pa.Table.from_pandas(pd.concat([features, target], axis=1), preserve_index=False))


def from_arrow(table: pa.Table) -> Cells:
    """With pandas' index first, where its CSV files have it."""
    index = tuple(
        name for name in (table.schema.pandas_metadata or {}).get("index_columns", ()) if isinstance(name, str)
    )
    table = table.select(sorted(range(table.num_columns), key=lambda position: table.field(position).name not in index))
    columns = [_plain_type(name, column) for name, column in zip(table.column_names, table.columns, strict=True)]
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
        text = column.cast(pa.large_string())
        text.validate(full=True)
    except pa.ArrowInvalid:
        raise FactoryError(f"column {name!r} holds bytes that are not UTF-8 text: remove it") from None
    return text


def _decompressed(path: Path) -> bytes:
    suffix = path.suffix.lower()
    if suffix == ".zip":
        with zipfile.ZipFile(path) as archive:
            members = [name for name in archive.namelist() if not name.startswith("__MACOSX/") and name[-1] != "/"]
            if len(members) != 1:
                raise FactoryError(f"it holds {len(members)} files, not one: unpack it")
            return archive.read(members[0])
    if suffix in ARROW_CODECS:
        with pa.input_stream(path, compression=ARROW_CODECS[suffix]) as stream:
            return bytes(stream.read())
    return lzma.decompress(path.read_bytes()) if suffix == ".xz" else path.read_bytes()
