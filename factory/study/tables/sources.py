"""Where real tables come from."""

import warnings
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pyarrow as pa

from factory.errors import FactoryError, suggestion
from factory.study.tables.cells import Cells
from factory.study.tables.files import from_pandas, name_and_format
from factory.study.tables.folders import find_tables, read_table
from factory.study.tables.table import RealTable, encode
from factory.study.tables.task import TARGET_KINDS

# OpenML data ids: the paper's Tables 5 and 6, and the references of its Tables 3 and 4.
SUITES = {
    "tabarena": (
        *(46905, 46906, 46908, 46910, 46911, 46912, 46913, 46915, 46916, 46918, 46919),
        *(46920, 46921, 46922, 46924, 46927, 46938, 46941, 46952, 46963, 46980),
    ),
    "cc18": (
        *(11, 15, 18, 23, 29, 31, 37, 50, 54, 188, 307, 469, 1063, 1067, 1068, 1462, 1464, 1480, 1489, 1497),
        *(23381, 40701, 40975, 40982, 40983, 40984, 40994),
    ),
    "alignment": (151, 37, 40701),
    "probe": (15, 54, 37, 59, 36, 31, 1464),
}
BUNDLED = {
    "breast-cancer": ("load_breast_cancer", "classes"),
    "digits": ("load_digits", "classes"),
    "iris": ("load_iris", "classes"),
    "wine": ("load_wine", "classes"),
    "diabetes-progression": ("load_diabetes", "quantity"),
}


def load_tables(
    real: str | Path | Sequence[str | Path] | None = None,
    target: str | None = None,
    target_kind: str | Mapping[str, str] | None = None,
    *,
    keep: Collection[str] = (),
    time_ordered: bool = False,
    on_skip: Callable[[Path], None] = lambda path: None,
) -> list[RealTable]:
    """Read real tables.

    Args:
        real: Files, folders, `openml:SUITE` or `openml:ID`. With none, scikit-learn's bundled tables.
        target: The label's column. By default `target`, or the one that OpenML names.
        target_kind: "classes" or "quantity", for numeric targets; or that for each of some tables, by name.
        keep: Columns that are features even if they look like identifiers.
        time_ordered: Whether the rows have to run from the earliest to the latest.
        on_skip: Called with each entry of a folder that is not a table.
    """
    if not real:
        if target or target_kind or keep:
            raise FactoryError("--target, --target-kind and --keep-column describe the tables of --real: give it too")
        if time_ordered:
            raise FactoryError("the bundled tables are not in time order: give tables that are with --real")
        return _bundled_tables()
    kinds = dict(target_kind) if isinstance(target_kind, Mapping) else {}
    kind = target_kind if isinstance(target_kind, str) else None
    for unknown in {kind, *kinds.values()} - {None, *TARGET_KINDS}:
        raise FactoryError(f"there is no target kind {unknown!r}: {suggestion(str(unknown), TARGET_KINDS)}")
    sources = [real] if isinstance(real, str | Path) else real
    found = [table for source in sources for table in _tables_of(str(source), on_skip)]
    tables = []
    for table in found:
        with _naming(str(table) if isinstance(table, Path) else f"openml:{table}"):
            name, cells, label = _from_path(table, target) if isinstance(table, Path) else _from_openml(table, target)
            shared = len(found) > 1 and name not in kinds
            tables.append(encode(name, cells, label, kinds.get(name, kind), kind_is_shared=shared, keep=keep))
            if time_ordered:
                _refuse_newest_first(tables[-1])
    _check_names(tables, kinds, keep)
    return tables


def _bundled_tables() -> list[RealTable]:
    from sklearn import datasets  # slow to import, and a worker that scores tables has no other need of it

    return [
        encode(name, from_pandas(*getattr(datasets, loader)(return_X_y=True, as_frame=True)), "target", kind)
        for name, (loader, kind) in BUNDLED.items()
    ]


def _refuse_newest_first(table: RealTable) -> None:
    """Dates in no order, such as birthdays, say nothing of the rows' order. Dates that only fall do."""
    dates = {name: table.x[:, table.reading.features.index(name)] for name in table.reading.dates}
    steps = {name: set(np.sign(np.diff(column[~np.isnan(column)]))) - {0} for name, column in dates.items()}
    falling = [name for name, signs in steps.items() if signs == {-1}]
    if falling and {1} not in steps.values():
        raise FactoryError(f"by {falling[0]!r}, its latest row comes first: for --time-ordered, sort it earliest first")


def _check_names(tables: list[RealTable], with_kind: Collection[str], keep: Collection[str]) -> None:
    names = Counter(table.name for table in tables)
    name, count = names.most_common(1)[0]
    if count > 1:
        raise FactoryError(f"{count} of the real tables are named {name!r}: pass only one of them, or rename a file")
    for name in with_kind:
        if name not in names:
            raise FactoryError(f"--target-kind names no table {name!r}: {suggestion(name, names)}")
    for column in keep:
        if not any(column in table.reading.features for table in tables):
            raise FactoryError(f"--keep-column {column!r} is not a column of any table, besides its target")


def _tables_of(source: str, on_skip: Callable[[Path], None]) -> Sequence[Path | int]:
    """The path or the OpenML id of each table."""
    if source.startswith("openml:"):
        wanted = source.removeprefix("openml:")
        if not wanted.isdecimal() and wanted not in SUITES:
            raise FactoryError(f"{wanted!r} is neither an OpenML id nor a suite; {suggestion(wanted, SUITES)}")
        return SUITES.get(wanted) or [int(wanted)]
    path = Path(source).expanduser()
    if not source or not path.exists():
        raise FactoryError(f"there is no file or folder {source!r}; a table on OpenML is written openml:ID")
    with _naming(source):
        return find_tables(path, on_skip)


def _from_path(path: Path, target: str | None) -> tuple[str, Cells, str]:
    """The table's name, its cells and its target's name."""
    name, _ = name_and_format(path.resolve() if path.name in ("", "..") else path)
    return name, read_table(path, target or "target"), target or "target"


def _from_openml(data_id: int, target: str | None) -> tuple[str, Cells, str]:
    from sklearn import datasets

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "A network error occurred")  # the last failure is reported, once
        # The default parser fails under pandas 3.1 on categories that are named by numbers.
        fetched = datasets.fetch_openml(
            data_id=data_id, target_column=target or "default-target", as_frame=True, parser="liac-arff"
        )
    if fetched.target is None or fetched.target.ndim != 1:
        raise FactoryError("it has no single default target: name one with --target")
    # With the id, since the two benchmarks hold tables of the same name.
    return f"{fetched.details['name']}-{data_id}", from_pandas(fetched.data, fetched.target), fetched.target.name


@contextmanager
def _naming(source: str) -> Iterator[None]:
    """Turn a reader's complaint into one line that says which table it is about."""
    try:
        yield
    except (FactoryError, OSError, ValueError, KeyError, OverflowError, pa.ArrowException) as error:
        raise FactoryError(f"cannot use {source}: {' '.join(str(error).split())}") from error
