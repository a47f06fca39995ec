"""How hard tasks are: extra trees on a cut of one size, so that episodes and real tables meet the same yardstick."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn import config_context
from sklearn.tree import ExtraTreeRegressor

from factory.prior.streams import keyed_rng
from factory.study.sampling import FEW_VALUES, at_most, distinct_values, observed_cells
from factory.study.scoring.cuts import support_means
from factory.study.scoring.metrics import classification_scores, regression_scores
from factory.study.tables import RealTable
from manifests import Episode

__all__ = ["Profile", "TaskDifficulty", "episode_task", "profile", "table_tasks"]

SUPPORT_ROWS = 128
QUERY_ROWS = 256
COLUMNS = 12
TREES = 50
CUTS_PER_TABLE = 6
HEADINGS = ("Tasks", "AUC", "R²", "Binary tasks", "Majority class", "Discrete columns", "Missing cells")


class TaskDifficulty(NamedTuple):
    """The measures of one cut."""

    n_classes: int
    score: float  # on the queries: one-vs-rest ROC-AUC, or R² in regression; NaN if their target does not vary
    majority: float  # share of the commonest target value
    discrete: float  # share of columns
    missing: float  # share of cells


@dataclass(frozen=True)
class Profile:
    """A measure is None where no task has it."""

    tasks: int
    auc: list[float] | None  # 10th, 50th and 90th percentile over classification tasks
    r2: list[float] | None  # the same over regression tasks
    binary: float | None
    majority: float | None
    discrete: float | None
    missing: float | None

    def cells(self) -> list[str]:
        """The measures as text, in the order of `HEADINGS`."""
        spreads = [" / ".join(f"{value:.2f}" for value in spread) if spread else "–" for spread in (self.auc, self.r2)]
        shares = self.binary, self.majority, self.discrete, self.missing
        return [str(self.tasks), *spreads, *("–" if share is None else f"{share:.0%}" for share in shares)]


def episode_task(episode: Episode, seed: int = 0) -> TaskDifficulty:
    """Measure one cut of an episode.

    Args:
        episode: Its own support and queries are sampled down to the size of a cut.
        seed: Chooses the rows, the columns and the trees.
    """
    rows = np.arange(len(episode.y))
    x = observed_cells(episode)
    rng = keyed_rng(seed, "difficulty", episode.index)
    return _measure(x, episode.y, episode.n_classes, rows[: episode.n_support], rows[episode.n_support :], rng)


def table_tasks(tables: Iterable[RealTable], seed: int = 0) -> list[TaskDifficulty]:
    tasks = []
    for table in tables:
        rng = keyed_rng(seed, f"difficulty of {table.name}")
        for _ in range(CUTS_PER_TABLE):
            support, query = np.split(rng.permutation(len(table.y)), [min(SUPPORT_ROWS, len(table.y) * 2 // 3)])
            tasks.append(_measure(table.x, table.y, table.n_classes, support, query, rng))
    return tasks


def profile(tasks: Sequence[TaskDifficulty]) -> Profile:
    """Sum up how hard some tasks are.

    Args:
        tasks: Their measures, from `episode_task` or `table_tasks`.
    """
    classification = [task for task in tasks if task.n_classes]
    return Profile(
        tasks=len(tasks),
        auc=_percentiles(scores(tasks, regression=False)),
        r2=_percentiles(scores(tasks, regression=True)),
        binary=_mean([task.n_classes == 2 for task in classification]),
        majority=_mean([task.majority for task in classification]),
        discrete=_mean([task.discrete for task in tasks]),
        missing=_mean([task.missing for task in tasks]),
    )


def scores(tasks: Iterable[TaskDifficulty], *, regression: bool) -> list[float]:
    return [task.score for task in tasks if (task.n_classes == 0) == regression and not np.isnan(task.score)]


def _percentiles(values: list[float]) -> list[float] | None:
    return np.percentile(values, [10, 50, 90]).tolist() if values else None


def _mean(values: Sequence[float]) -> float | None:
    return float(np.mean(values)) if values else None


def _measure(
    x: NDArray[np.float32],
    y: NDArray[Any],
    n_classes: int,
    support: NDArray[np.int64],
    query: NDArray[np.int64],
    rng: np.random.Generator,
) -> TaskDifficulty:
    support, query = at_most(support, SUPPORT_ROWS, rng), at_most(query, QUERY_ROWS, rng)
    rows, n_support = np.concatenate([support, query]), len(support)
    x, y = x[np.ix_(rows, at_most(np.arange(x.shape[1]), COLUMNS, rng))], y[rows]
    missing, means = np.isnan(x), support_means(x, n_support)
    filled = np.where(missing, means, x)
    filled = ((filled - means) / filled[:n_support].std(axis=0).clip(1e-12)).astype(np.float32)
    targets = np.eye(n_classes)[y] if n_classes else y[:, None].astype(float)
    predicted = _extra_trees(filled[:n_support], targets[:n_support], filled[n_support:], bool(n_classes), rng)
    return TaskDifficulty(
        n_classes=n_classes,
        score=_score(y[n_support:], predicted, bool(n_classes)),
        majority=float(np.unique_counts(y).counts.max() / len(y)),
        discrete=float(np.mean(distinct_values(x) <= FEW_VALUES)),
        missing=float(missing.mean()),
    )


def _extra_trees(
    x: NDArray[np.float32],
    targets: NDArray[Any],
    queries: NDArray[np.float32],
    classify: bool,
    rng: np.random.Generator,
) -> NDArray[np.float64]:
    """scikit-learn's forest without its overhead per tree. Squared error on one-hot targets is the Gini criterion."""
    state = np.random.RandomState(rng.integers(2**32))
    tree = ExtraTreeRegressor(max_features="sqrt" if classify else None, random_state=state)
    with config_context(skip_parameter_validation=True):
        votes = [tree.fit(x, targets, check_input=False).predict(queries, check_input=False) for _ in range(TREES)]
    return np.mean(votes, axis=0).reshape(len(queries), -1)


def _score(answers: NDArray[Any], predicted: NDArray[np.float64], classify: bool) -> float:
    if not np.ptp(answers):
        return np.nan
    if classify:
        return classification_scores(answers, predicted)["roc_auc"]
    return regression_scores(answers, predicted[:, 0])["r2"]
