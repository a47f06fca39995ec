"""Scores the predictions for cuts. scikit-learn's metrics agree, but take longer than the learner itself."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from factory.study.presets import EvaluationProtocol
from factory.study.scoring.cuts import STRESSES, Cut, cuts_of
from factory.study.tables import RealTable
from manifests import Episode

Scores = dict[str, float]
# For each cut of one table, class probabilities [queries, n_classes] or targets [queries].
Predictor = Callable[[Sequence[Cut]], Sequence[NDArray[Any]]]

# The metrics of each task, the headline first, with their headings.
METRICS = {
    "classification": {"roc_auc": "ROC-AUC", "log_loss": "Log loss", "accuracy": "Accuracy", "f1": "Macro F1"},
    "regression": {"r2": "R²", "rmse": "RMSE"},
}
HEADLINES = {task: next(iter(metrics)) for task, metrics in METRICS.items()}
MAIN_METRICS = {"classification": ("roc_auc", "log_loss"), "regression": ("r2",)}  # shown where all would not fit
LOWER_IS_BETTER = {"log_loss", "rmse"}
LOWEST_PROBABILITY = 1e-4  # forests and absent classes give 0, whose log loss has no bound


def task_of(table: RealTable | Episode) -> str:
    return "classification" if table.n_classes else "regression"


def conditions(stressed: bool) -> list[str]:
    return list(STRESSES) if stressed else ["plain"]


def score_table(predict: Predictor, table: RealTable, protocol: EvaluationProtocol, condition: str = "plain") -> Scores:
    return score_cuts(predict, cuts_of(table, protocol, condition))


def score_cuts(predict: Predictor, cuts: Sequence[Cut]) -> Scores:
    return mean_scores(score_each_cut(predict, cuts))


def score_each_cut(predict: Predictor, cuts: Sequence[Cut]) -> list[Scores]:
    score = classification_scores if cuts[0].n_classes else regression_scores
    return [score(cut.answers, output) for cut, output in zip(cuts, predict(cuts), strict=True)]


def margin(values: NDArray[np.float64]) -> float | None:
    """Half of Student's 95% interval for their mean. One value gives none."""
    count = len(values)
    return float(stdtrit(count - 1, 0.975) * values.std(ddof=1) / np.sqrt(count)) if count > 1 else None


def mean_scores(scores: Iterable[Scores]) -> Scores:
    listed = list(scores)
    return {metric: float(np.mean([one[metric] for one in listed])) for metric in listed[0]}


def with_stressed_mean(scores: dict[str, dict[str, Scores]]) -> dict[str, dict[str, Scores]]:
    """Scores by condition and table, led by "stressed", their mean, if the conditions are the stresses."""
    if scores.keys() != STRESSES.keys():
        return scores
    mean = {table: mean_scores(by_table[table] for by_table in scores.values()) for table in scores["shift"]}
    return {"stressed": mean} | scores


def classification_scores(answers: NDArray[np.int64], probabilities: NDArray[Any]) -> Scores:
    """A query of a class that the context lacks (-1) is an error of probability 0, and a negative for every class."""
    guesses = probabilities.argmax(1)
    areas = [_area(probabilities[:, label], answers == label) for label in np.unique(answers[answers >= 0])]
    f1 = [
        2 * np.sum((guesses == label) & (answers == label)) / (np.sum(guesses == label) + np.sum(answers == label))
        for label in np.union1d(answers, guesses)
    ]
    of_answers = np.where(answers >= 0, probabilities[np.arange(len(answers)), answers], 0)
    return {
        "roc_auc": float(np.mean(areas)),
        "log_loss": float(-np.log(of_answers.clip(LOWEST_PROBABILITY, 1)).mean()),
        "accuracy": float(np.mean(guesses == answers)),
        "f1": float(np.mean(f1)),
    }


def _area(score: NDArray[Any], positive: NDArray[np.bool_]) -> float:
    """The chance that a positive outranks a negative, with ties as half."""
    negatives, positives = np.sort(score[~positive]), score[positive]
    below = negatives.searchsorted(positives, "left") + negatives.searchsorted(positives, "right")
    return below.mean() / (2 * len(negatives))


def regression_scores(answers: NDArray[Any], predictions: NDArray[Any]) -> Scores:
    error = np.mean((answers - predictions) ** 2)
    return {"r2": float(1 - error / answers.var()), "rmse": float(np.sqrt(error))}
