"""`factory.evaluate`"""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from factory.errors import FactoryError
from factory.study.evaluation.models import open_model
from factory.study.evaluation.on_episodes import EpisodeEvaluation, evaluate_on_episodes
from factory.study.evaluation.on_tables import TableEvaluation, evaluate_on_tables
from factory.study.presets import with_changes
from factory.study.scoring.subsets import named
from factory.study.tables import RealTable, load_tables
from manifests import Episode, open_release

Location = str | os.PathLike[str]


def evaluate(
    model: Any,
    real: Location | Sequence[Location | RealTable] | None = None,
    *,
    on: Location | Sequence[Episode] | None = None,
    by: str | Sequence[str] = (),
    episodes: int | None = None,
    task: str | None = None,
    references: bool = True,
    target: str | None = None,
    target_kind: str | Mapping[str, str] | None = None,
    keep_column: str | Sequence[str] = (),
    tables: str | Sequence[str] | None = None,
    stressed: bool = False,
    time_ordered: bool = False,
    context: int | None = None,
    queries: int | None = None,
    columns: int | None = None,
    cuts: int | None = None,
    device: str | None = None,
    on_progress: Callable[[int, int], None] = lambda done, total: None,
) -> TableEvaluation | EpisodeEvaluation:
    """Score a model on real tables, or on synthetic episodes to find the kinds of task that it is bad at.

    Args:
        model: Anything with scikit-learn's `fit` and `predict_proba` or `predict`: an instance, a class, a function
            that makes one, or "MODULE:NAME" for any of these. Each fit gets a fresh copy. Or a checkpoint's path.
        real: Files, folders or "openml:..." names. The default is scikit-learn's bundled tables.
        on: A release's path or any sequence of episodes, to score in place of real tables.
        by: With `on`, the settings to split the result by, such as "scm.family" or "realism.missingness".
        episodes: With `on`, how many episodes are sampled. The default is 200.
        task: "classification" or "regression". The default is whatever the model is for.
        references: Whether classical models are fitted beside it.
        target: The label column of the real tables.
        target_kind: "classes" or "quantity": what a numeric label means. A mapping gives it by table.
        keep_column: Columns that are features even though they look like identifiers.
        tables: The names of the real tables to keep. The default is all.
        stressed: Whether real tables are scored under covariate shift, a shortcut that flips, and missing cells.
        time_ordered: Whether the context comes from a real table's earlier rows, and the queries from its later ones.
        context: Labelled rows in a cut of a real table. This and the next three default to the checkpoint's own, or
            to those of the `quick` preset.
        queries: Rows to predict in a cut.
        columns: The most columns in a cut.
        cuts: Cuts of each table.
        device: "cpu" or "cuda", for a checkpoint. The default is CUDA where present.
        on_progress: With `on`, it is called with the number of episodes done and their total.

    Returns:
        The scores, with `summary()`, `to_pandas()` and `to_dict()`. Those on episodes can be split again with `by()`.

    Raises:
        FactoryError: If the request cannot be met, or the model fails. The model's own exception is its cause.
    """
    sizes = {"context": context, "queries": queries, "columns": columns, "cuts": cuts}
    if on is not None:
        reading = {"real": real or None, "target": target, "target-kind": target_kind, "tables": tables}
        flags = {"keep-column": keep_column or None, "stressed": stressed or None, "time-ordered": time_ordered or None}
        for name, value in (reading | sizes | flags).items():
            if value is not None:
                raise FactoryError(f"--{name} is for real tables, and --on scores whole episodes instead")
        source = open_release(on) if isinstance(on, str | os.PathLike) else on
        if not hasattr(source, "__getitem__") or not hasattr(source, "__len__"):
            raise FactoryError(f"expected a release or a sequence of episodes, not a {type(source).__name__}")
        keys, opened = _as_list(by), open_model(model, task, device)
        return evaluate_on_episodes(opened, source, keys, episodes, references=references, on_progress=on_progress)
    if by or episodes is not None:
        raise FactoryError("--by and --episodes are for synthetic episodes: add --on RELEASE")
    opened = open_model(model, task, device)
    found, unread = _real_tables(real, target, target_kind, _as_list(keep_column), time_ordered)
    chosen = found if tables is None else named(found, tables)
    protocol = with_changes(opened.protocol, **sizes, time_ordered=time_ordered)
    return replace(
        evaluate_on_tables(opened, chosen, protocol, stressed=stressed, references=references), unread=unread
    )


def _real_tables(
    real: Any, target: str | None, target_kind: str | Mapping[str, str] | None, keep: list[str], time_ordered: bool
) -> tuple[list[RealTable], list[str]]:
    """The tables, and the files and columns that were left out as they were read."""
    sources = [] if real is None else _as_list(real)
    if sources and all(isinstance(source, RealTable) for source in sources):  # the command has read them already
        return sources, []
    if not all(isinstance(source, str | os.PathLike) for source in sources):
        raise FactoryError("real takes the paths of files or folders, or openml: names. Save a DataFrame as Parquet")
    if real is not None and not sources:
        raise FactoryError("real names no table")
    files: list[Path] = []
    tables = load_tables(sources, target, target_kind, keep=keep, time_ordered=time_ordered, on_skip=files.append)
    columns = [f"the identifier {name!r} of {one.name}" for one in tables for name in one.reading.identifiers if name]
    return tables, [*map(str, files), *columns]


def _as_list(one_or_more: Any) -> list[Any]:
    return list(one_or_more) if isinstance(one_or_more, list | tuple | Iterator) else [one_or_more]
