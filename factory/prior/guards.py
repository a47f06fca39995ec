"""Runs users' code, and turns whatever goes wrong in it into one line that names it."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from factory.errors import FactoryError
from factory.prior.causal_graph import CausalGraph
from factory.prior.draws import Floats, Indices
from factory.prior.global_state import global_states
from factory.prior.knobs import Knobs
from factory.prior.plugins import describe_error
from factory.prior.quality import RejectedError
from factory.prior.table import Table
from manifests.episode import COLUMN_TYPES, IMPUTATIONS

_REAL_KINDS = "biuf"  # NumPy's codes for booleans, integers and floats

has_run: set[str] = set()  # the names of the users' code that this process has run


class PluginError(Exception):
    """Users' code failed. The pipeline adds the episode's index."""

    def __init__(self, code_name: str, cause: str) -> None:
        super().__init__(code_name, cause)
        self.code_name, self.cause = code_name, cause


def name_of(part: Knobs) -> str:
    return f"the plugin {type(part).__module__} ({part.group}.{part.name})"


@contextmanager
def guarded(code_name: str) -> Iterator[None]:
    has_run.add(code_name)
    before = global_states()
    try:
        yield
    except (PluginError, RejectedError):
        raise  # from a part that this one called
    except (Exception, SystemExit) as error:
        raise PluginError(code_name, describe_error(error)) from error
    after = global_states()
    if used := [library for library, state in before.items() if after[library] != state]:
        raise PluginError(
            code_name,
            f"it used the global random state of {used[0]}, so its episodes could not be remade: draw from the "
            "generator that it is given, or run it inside `with factory.prior.seeded_globals(rng):`",
        )


def checked_array(values: Any, name: str, shape: tuple[int, ...], allow_nan: bool = False) -> Floats:
    """A float32 copy of `values`, if they are finite real numbers of this shape."""
    array = _as_array(values)
    if array.shape != shape:
        raise FactoryError(f"{name} has the shape {array.shape}, and should have {shape}")
    if array.dtype.kind not in _REAL_KINDS:
        raise FactoryError(f"{name} holds values of type {array.dtype}, and should hold real numbers")
    with np.errstate(over="ignore"):
        array = np.array(array, np.float32, order="C")
    if not np.isfinite(array).all():
        if np.isinf(array).any():
            raise FactoryError(f"{name} holds an infinite value, or one too large for float32")
        if not allow_nan:
            raise FactoryError(f"{name} holds NaN")
    return array


def _as_array(values: Any) -> np.ndarray:
    """Like `np.asarray`, which drops a mask, and fails on a tensor with gradients or a frame of mixed types."""
    torch, pandas = sys.modules.get("torch"), sys.modules.get("pandas")
    if torch and isinstance(values, torch.Tensor) and values.is_floating_point():
        return values.detach().cpu().float().numpy()
    if pandas and isinstance(values, pandas.DataFrame | pandas.Series):
        kinds = {dtype.kind for dtype in (values.dtypes if values.ndim == 2 else [values.dtype])}
        return values.to_numpy(float, na_value=np.nan) if kinds <= set(_REAL_KINDS) else np.asarray(values)
    if isinstance(values, np.ma.MaskedArray):
        return np.where(values.mask, np.nan, values.data)
    return np.asarray(values)


def check_labels(y: Floats, n_classes: int) -> None:
    if (wrong := (y != np.floor(y)) | (y < 0) | (y >= n_classes)).any():
        raise FactoryError(f"y holds {y[wrong][0]:g}, and should hold the classes 0 to {n_classes - 1}")


def check_table(table: Any, features: int, rows: int, n_support: int) -> None:
    """Also gives the table arrays of its own, since the user's may be read-only, or shared with other episodes."""
    if not isinstance(table, Table):
        raise FactoryError(f"it returned a {type(table).__name__}, and should return a Table")
    table.x = checked_array(table.x, "table.x", (features, rows))
    table.y = checked_array(table.y, "table.y", (rows,))
    if table.n_support != n_support:
        raise FactoryError(f"its table has {table.n_support} support rows, and should have {n_support}")
    table.n_support, table.n_classes = n_support, int(table.n_classes)
    table.types = _checked_codes(table.types, "table.types", features, COLUMN_TYPES)
    table.imputation = _checked_codes(table.imputation, "table.imputation", features, IMPUTATIONS)
    table.missing = np.array(table.missing, order="C")
    if table.missing.shape != table.x.shape or table.missing.dtype != np.bool_:
        raise FactoryError("table.missing should be a boolean mask of the shape of table.x")
    if table.missing[table.imputation == IMPUTATIONS.index("none")].any():
        raise FactoryError("table.imputation should say how each column with missing cells was filled")
    if table.n_classes:
        check_labels(table.y, table.n_classes)


def _checked_codes(codes: Any, name: str, features: int, options: tuple[str, ...]) -> Indices:
    array = np.asarray(codes)
    if array.shape != (features,) or not set(array.tolist()) <= set(range(len(options))):
        raise FactoryError(f"{name} should give each column a position in {options}")
    return array.astype(np.intp)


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
    if table.has_graph:
        check_graph(table)


def check_graph(table: Table) -> None:
    """Also gives the table a copy of its graph in plain Python values, which later modules add to."""
    given = table.graph
    edges = [(int(parent), int(child), str(mechanism)) for parent, child, mechanism in given.edges]
    graph = CausalGraph(list(map(str, given.nodes)), edges, list(map(int, given.columns)), int(given.target))
    nodes = {*graph.columns, graph.target, *(node for edge in edges for node in edge[:2])}
    if len(graph.columns) != table.width or not nodes <= set(range(len(graph.nodes))):
        raise FactoryError("its causal graph should give one of its own nodes for each column, edge and target")
    if any(parent >= child for parent, child, _ in edges):
        raise FactoryError("its causal graph should list each parent before its children")
    table.graph = graph
