"""Runs users' code, and turns whatever goes wrong in it into one line that names it."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from factory.errors import FactoryError
from factory.prior.draws import Floats, Indices
from factory.prior.global_state import global_states
from factory.prior.knobs import Knobs
from factory.prior.plugins import describe_error
from factory.prior.quality import RejectedError
from factory.prior.table import Table
from manifests.episode import COLUMN_TYPES

has_run: set[str] = set()  # the names of the users' code that this process has run


class PluginError(Exception):
    """Users' code failed. The pipeline adds the episode's index."""

    def __init__(self, culprit: str, cause: str) -> None:
        super().__init__(culprit, cause)
        self.culprit, self.cause = culprit, cause


def name_of(part: Knobs) -> str:
    return f"the plugin {type(part).__module__} ({part.group}.{part.name})"


@contextmanager
def guarded(culprit: str) -> Iterator[None]:
    has_run.add(culprit)
    before = global_states()
    try:
        yield
    except (PluginError, RejectedError):
        raise  # from a part that this one called
    except (Exception, SystemExit) as error:
        raise PluginError(culprit, describe_error(error)) from error
    after = global_states()
    if used := [library for library, state in before.items() if after[library] != state]:
        raise PluginError(
            culprit,
            f"it used the global random state of {used[0]}, so its episodes could not be remade: draw from the "
            "generator that it is given, or run it inside `with factory.prior.seeded_globals(rng):`",
        )


def checked_array(values: Any, name: str, shape: tuple[int, ...], allow_nan: bool = False) -> Floats:
    """A float32 copy of `values`, if they are finite real numbers of this shape."""
    array = np.asarray(values)
    if array.shape != shape:
        raise FactoryError(f"{name} has the shape {array.shape}, and should have {shape}")
    if array.dtype.kind not in "biuf":
        raise FactoryError(f"{name} holds values of type {array.dtype}, and should hold real numbers")
    with np.errstate(over="ignore"):
        array = np.array(array, np.float32, order="C")
    if not np.isfinite(array).all():
        if np.isinf(array).any():
            raise FactoryError(f"{name} holds an infinite value, or one too large for float32")
        if not allow_nan:
            raise FactoryError(f"{name} holds NaN")
    return array


def check_labels(y: Floats, n_classes: int) -> None:
    if (wrong := (y != np.floor(y)) | (y < 0) | (y >= n_classes)).any():
        raise FactoryError(f"y holds {y[wrong][0]:g}, and should hold the classes 0 to {n_classes - 1}")


def check_table(table: Any, features: int, rows: int, n_support: int) -> None:
    if not isinstance(table, Table):
        raise FactoryError(f"it returned a {type(table).__name__}, and should return a Table")
    table.x = checked_array(table.x, "table.x", (features, rows))
    table.y = checked_array(table.y, "table.y", (rows,))
    if table.n_support != n_support:
        raise FactoryError(f"its table has {table.n_support} support rows, and should have {n_support}")
    if np.shape(table.types) != (features,) or not np.isin(table.types, range(len(COLUMN_TYPES))).all():
        raise FactoryError("table.types should hold one known type for each column")
    if table.n_classes:
        check_labels(table.y, table.n_classes)


def checked_columns(columns: Any, width: int) -> Indices | None:
    if columns is None:
        return None
    array = np.asarray(columns)
    if array.ndim != 1 or (array.size and (array.dtype.kind not in "iu" or array.min() < 0 or array.max() >= width)):
        raise FactoryError("it should change the table in place, and return the numbers of the columns that changed")
    return array.astype(np.intp)


def check_new_table(table: Table, n_classes: int) -> None:
    """What a family must get right, beside `check_table`."""
    if table.has_target and not (2 <= table.n_classes <= n_classes or table.n_classes == n_classes):
        raise FactoryError(f"its table has n_classes={table.n_classes}, and the task has {n_classes}")
    graph = table.graph
    nodes = [*graph.columns, graph.target, *(node for edge in graph.edges for node in edge[:2])]
    if table.has_graph and (len(graph.columns) != table.width or not all(n in range(len(graph.nodes)) for n in nodes)):
        raise FactoryError("its causal graph should give one of its own nodes for each column, edge and target")
