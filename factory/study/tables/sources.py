"""Where real tables come from."""

import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from sklearn import datasets

from factory.errors import FactoryError, suggestion
from factory.study.tables.files import READERS, read_file
from factory.study.tables.table import RealTable, from_frame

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
    "breast-cancer": (datasets.load_breast_cancer, "classes"),
    "digits": (datasets.load_digits, "classes"),
    "iris": (datasets.load_iris, "classes"),
    "wine": (datasets.load_wine, "classes"),
    "diabetes-progression": (datasets.load_diabetes, "quantity"),
}


def load_tables(
    real: str | Sequence[str] | None = None, target: str | None = None, target_kind: str | None = None
) -> list[RealTable]:
    """The tables of each source: a file, a folder, `openml:SUITE` or `openml:ID`. With none, scikit-learn's own."""
    if not real:
        if target or target_kind:
            raise FactoryError("--target and --target-kind describe the tables of --real, and none was given")
        return [
            from_frame(name, *load(return_X_y=True, as_frame=True), kind=kind) for name, (load, kind) in BUNDLED.items()
        ]
    tables: list[RealTable] = []
    for source in [real] if isinstance(real, str) else real:
        read = _from_openml if source.startswith("openml:") else _from_path
        tables += read(source, target, target_kind)
    name, count = Counter(table.name for table in tables).most_common(1)[0]
    if count > 1:
        raise FactoryError(f"{count} of the real tables are named {name!r}: pass only one of them, or rename a file")
    return tables


def _from_path(source: str, target: str | None, kind: str | None) -> Iterator[RealTable]:
    path = Path(source).expanduser()
    if not source or not path.exists():
        raise FactoryError(f"there is no file or folder {source!r}; a table on OpenML is written openml:ID")
    files = [path] if path.is_file() else sorted(filter(_is_table, path.iterdir()))
    if not files:
        raise FactoryError(f"{source} holds no table: looked for {', '.join(READERS)}")
    for file in files:
        with _naming(str(file)):
            yield from_frame(file.stem, *read_file(file, target or "target"), kind=kind)


def _is_table(path: Path) -> bool:
    return path.suffix.lower() in READERS and not path.name.startswith(".")


def _from_openml(source: str, target: str | None, kind: str | None) -> Iterator[RealTable]:
    wanted = source.removeprefix("openml:")
    if not wanted.isdecimal() and wanted not in SUITES:
        raise FactoryError(f"{wanted!r} is neither an OpenML id nor a suite; {suggestion(wanted, SUITES)}")
    for data_id in SUITES.get(wanted) or [int(wanted)]:
        with _naming(f"openml:{data_id}"), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "A network error occurred")  # the last failure is reported, once
            # The default parser fails under pandas 3.1 on categories that are named by numbers.
            fetched = datasets.fetch_openml(
                data_id=data_id, target_column=target or "default-target", as_frame=True, parser="liac-arff"
            )
            if fetched.target is None or fetched.target.ndim != 1:
                raise FactoryError("it has no single default target: name one with --target")
            # With the id, since the two benchmarks hold tables of the same name.
            table = from_frame(f"{fetched.details['name']}-{data_id}", fetched.data, fetched.target, kind=kind)
        yield table


@contextmanager
def _naming(source: str) -> Iterator[None]:
    """Turn a reader's complaint into one line that says which table it is about."""
    try:
        yield
    except (FactoryError, OSError, ValueError, KeyError) as error:
        raise FactoryError(f"cannot use {source}: {' '.join(str(error).split())}") from error
