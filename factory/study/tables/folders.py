"""Finds the tables in a folder, and joins a table that Spark, Dask or Arrow saved as a folder of parts."""

import re
from collections.abc import Callable
from contextlib import suppress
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
    partitions, parts = [_partitions(name) for name in names], []
    for name, keys in zip(names, partitions, strict=True):
        try:
            parts.append(read_file(path / name, None if target in keys else target))
        except FactoryError as error:
            raise FactoryError(f"in {name}, {error}") from error
        if [*parts[-1].table.column_names, *keys] != [*parts[0].table.column_names, *partitions[0]]:
            raise FactoryError(f"{name} and {names[0]} have different columns, so they are not parts of one table")
    starts = np.cumsum([0, *(len(part.table) for part in parts)])

    def place(row: int) -> str:
        part = int(np.searchsorted(starts, row, side="right")) - 1
        return f"{parts[part].place(row - starts[part])} of {names[part]}"

    table = pa.concat_tables([part.table for part in parts], promote_options="permissive")
    for key in (key for key in partitions[0] if key not in parts[0].table.column_names):
        column = pa.array([keys[key] for keys in partitions], pa.large_string())
        with suppress(pa.ArrowInvalid):  # the name of a folder has no type
            column = column.cast(pa.float64())
        table = table.append_column(key, column.take(np.repeat(range(len(parts)), np.diff(starts))))
    return replace(parts[0], table=table, place=place)


def _part_files(folder: Path) -> list[Path]:
    """In the order of their numbers, without bookkeeping such as _SUCCESS and checksums."""
    files = []
    for entry in sorted(folder.iterdir(), key=lambda entry: re.sub(r"\d+", lambda n: n[0].zfill(20), entry.name)):
        if "=" in entry.name and entry.is_dir():
            files += _part_files(entry)
        elif not entry.name.startswith((".", "_")) and (name_and_format(entry)[1] or PART.fullmatch(entry.name)):
            files.append(entry)
    return files


def _is_in_parts(folder: Path) -> bool:
    files = _part_files(folder)
    is_marked = (folder / "_SUCCESS").exists() or name_and_format(folder)[1] is not None
    return bool(files) and (is_marked or all(PART.fullmatch(file.name) or file.parent != folder for file in files))


def _partitions(name: str) -> dict[str, str | None]:
    """The `key=value` folders that a part lies in."""
    levels = (level.partition("=") for level in Path(name).parent.parts)
    return {unquote(key): None if value == NULL_PARTITION else unquote(value) for key, _, value in levels}
