"""Chooses among real tables."""

from collections.abc import Collection, Sequence
from pathlib import Path

from factory.errors import FactoryError, suggestion
from factory.study.scoring.metrics import task_of
from factory.study.tables import RealTable


def named(tables: Sequence[RealTable], names: str | Sequence[str]) -> list[RealTable]:
    """The tables in a list of names, in one text with commas, or in the file `@FILE` with one name per line."""
    listed = names.split(",") if isinstance(names, str) else names
    if isinstance(names, str) and names.startswith("@"):
        try:
            listed = Path(names[1:]).read_text("utf-8-sig").splitlines()
        except UnicodeDecodeError:
            raise FactoryError(f"{names[1:]} is not UTF-8 text: save it again as UTF-8") from None
    known = {table.name: table for table in tables}
    wanted = dict.fromkeys(filter(None, map(str.strip, listed)))
    if not wanted:
        raise FactoryError(f"--tables {names!r} names no table")
    for name in wanted:
        if name not in known:
            raise FactoryError(f"there is no table {name!r}: {suggestion(name, known)}")
    return [known[name] for name in wanted]


def of_tasks(tables: Sequence[RealTable], tasks: Collection[str]) -> list[RealTable]:
    """The tables that a model for these kinds of task can score."""
    fitting = [table for table in tables if task_of(table) in tasks]
    if not fitting:
        raise FactoryError(f"the model is trained for {' and '.join(tasks)}, but no table given is of that kind")
    return fitting


def names_by_task(tables: Sequence[RealTable]) -> dict[str, list[str]]:
    tasks = sorted(set(map(task_of, tables)))
    return {task: [table.name for table in tables if task_of(table) == task] for task in tasks}
