"""Tells the real tables on which trees beat a line from the rest. The verdict depends on a table's content alone."""

import contextlib
import functools
import json
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

import numpy as np
import sklearn
from platformdirs import user_cache_path
from threadpoolctl import threadpool_limits

from factory.prior.identity import code_digest
from factory.prior.streams import keyed_rng
from factory.study.evaluation.references import boosted_trees, linear
from factory.study.files import key_of, write_whole
from factory.study.identity import ROOT, scoring_code
from factory.study.sampling import at_most
from factory.study.scoring.cuts import Cut, ready_to_score
from factory.study.scoring.metrics import HEADLINES, score_cuts, task_of
from factory.study.tables import RealTable

FOLDS = 3
MAX_ROWS = 3000
MAX_COLUMNS = 100
MAX_CLASSES = 10  # boosting fits one tree per class and round
# From chance to perfect, ROC-AUC spans half of what R² does.
MARGINS = {"classification": 0.03, "regression": 0.06}


def nonlinear_names(tables: Iterable[RealTable]) -> set[str]:
    """The names of the tables on which boosted trees beat a line by their task's margin."""
    return {table.name for table in tables if _cached_lead(table) >= MARGINS[task_of(table)]}


def split_names(names: Sequence[str], nonlinear: Collection[str]) -> dict[str, list[str]]:
    """The names under "nonlinear" and under "rest", without a part that would be empty."""
    parts = {"nonlinear": [n for n in names if n in nonlinear], "rest": [n for n in names if n not in nonlinear]}
    return {part: members for part, members in parts.items() if members}


def lead_of_trees(table: RealTable) -> float:
    """The cross-validated ROC-AUC or R² of boosted trees minus that of a line, or 0 if no fold can be scored."""
    folds, metric = _folds(table), HEADLINES[task_of(table)]
    if not folds:
        return 0.0
    with threadpool_limits(1):  # the fits are too small to share
        return score_cuts(boosted_trees, folds)[metric] - score_cuts(linear, folds)[metric]


def _folds(table: RealTable) -> list[Cut]:
    rng, rows = keyed_rng(0, "nonlinearity"), np.arange(len(table.y))
    if table.n_classes > MAX_CLASSES:
        commonest = np.argsort(-np.bincount(table.y), kind="stable")[:MAX_CLASSES]
        rows = rows[np.isin(table.y, commonest)]
    rows, columns = rng.permutation(rows)[:MAX_ROWS], at_most(np.arange(table.x.shape[1]), MAX_COLUMNS, rng)
    held_out = len(rows) // FOLDS
    orders = (np.roll(rows, fold * held_out) for fold in range(FOLDS))
    n_support, categorical = len(rows) - held_out, table.categorical[columns]
    cuts = (Cut(table.x[np.ix_(o, columns)], table.y[o], n_support, table.n_classes, categorical) for o in orders)
    return [fold for cut in cuts if (fold := ready_to_score(cut))]


def _cached_lead(table: RealTable) -> float:
    path = user_cache_path("episode-factory") / "nonlinearity" / key_of(_rule_digest(), table.digest)
    with contextlib.suppress(OSError, ValueError):
        return float(json.loads(path.read_bytes())["lead"])
    lead = lead_of_trees(table)
    with contextlib.suppress(OSError):  # a home that cannot be written only costs time
        write_whole(path, json.dumps({"lead": lead}).encode())
    return lead


@functools.cache
def _rule_digest() -> str:
    files = [Path(__file__).with_name(f"{name}.py") for name in ("nonlinearity", "references", "estimators")]
    files += [ROOT / "factory/study/sampling.py", ROOT / "factory/prior/streams.py"]
    return key_of(code_digest(files), scoring_code(), sklearn.__version__, np.__version__)
