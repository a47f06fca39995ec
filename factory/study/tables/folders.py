"""Finds the tables in a folder, and joins a table that Spark, Dask or Arrow saved as a folder of parts."""

import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pyarrow as pa

from factory.errors import FactoryError
from factory.study.tables.cells import Cells
from factory.study.tables.files import FORMATS, name_and_format, read_file

PART = re.compile(r"part[-._](\w-)?\d+.*|.*-\d{5}-of-\d{5}\..*|[0-9a-f]{32}-\d+\..*")
NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"


def find_tables(path: Path, on_skip: Callable[[Path], None]) -> list[Path]:
    """`path` if it is one table, or else the tables directly inside it. `on_skip` is told of all else there."""
    if not path.is_dir() or _is_in_parts(path):
        return [path]
    tables = []
    for entry in sorted(path.iterdir()):
        if entry.name.startswith("."):
            continue
        if _is_in_parts(entry) if entry.is_dir() else name_and_format(entry)[1]:
            tables.append(entry)
        else:
            on_skip(entry)
    if not tables:
        raise FactoryError(f"it holds no table: looked for {', '.join(FORMATS)}")
    return tables


def read_table(path: Path, target: str) -> Cells:
    """The cells of a file, or of all the parts in a folder."""
    if not path.is_dir():
        return read_file(path, target)
    if (path / "_delta_log").exists():
        raise FactoryError("it is a Delta table, whose folder also keeps deleted rows: export it as Parquet")
    files = [file for file in _part_files(path) if file.stat().st_size]  # Spark leaves empty parts
    if not files:
        raise FactoryError("its parts are empty")
    names = [str(file.relative_to(path)) for file in files]
    parts = [_read_part(path, name, target) for name in names]
    for name, part in zip(names, parts, strict=True):
        if part.table.column_names != parts[0].table.column_names:
            raise FactoryError(f"{name} and {names[0]} have different columns, so they are not parts of one table")
    starts = np.cumsum([0, *(len(part.table) for part in parts)])

    def place(row: int) -> str:
        part = int(np.searchsorted(starts, row, side="right")) - 1
        return f"{parts[part].place(row - starts[part])} of {names[part]}"

    table = pa.concat_tables([part.table for part in parts], promote_options="permissive")
    return replace(parts[0], table=table, place=place)


def _entries(folder: Path) -> list[Path]:
    """In the order of their numbers, without bookkeeping such as _SUCCESS and checksums."""
    entries = (entry for entry in folder.iterdir() if not entry.name.startswith((".", "_")) or _is_partition(entry))
    return sorted(entries, key=lambda entry: re.sub(r"\d+", lambda digits: digits[0].zfill(20), entry.name))


def _is_partition(entry: Path) -> bool:
    return "=" in entry.name and entry.is_dir()


def _part_files(folder: Path) -> list[Path]:
    files = []
    for entry in _entries(folder):
        if _is_partition(entry):
            files += _part_files(entry)
        elif name_and_format(entry)[1] or PART.fullmatch(entry.name):
            files.append(entry)
    return files


def _is_in_parts(folder: Path) -> bool:
    files = _part_files(folder)
    is_marked = (folder / "_SUCCESS").exists() or name_and_format(folder)[1] is not None
    return bool(files) and (is_marked or all(PART.fullmatch(file.name) or file.parent != folder for file in files))


def _read_part(folder: Path, name: str, target: str) -> Cells:
    """With a column for each `key=value` folder that the part lies in."""
    levels = (level.partition("=") for level in Path(name).parent.parts)
    partitions = {unquote(key): unquote(value) for key, _, value in levels}
    try:
        part = read_file(folder / name, None if target in partitions else target)
    except FactoryError as error:
        raise FactoryError(f"in {name}, {error}") from error
    table = part.table
    for key, value in partitions.items():
        if key not in table.column_names:
            cell = pa.scalar(None if value == NULL_PARTITION else value, pa.large_string())
            table = table.append_column(key, pa.repeat(cell, len(table)))
    return replace(part, table=table, partitions=tuple(partitions))
