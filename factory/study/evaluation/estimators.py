"""Fits anything with scikit-learn's `fit` and `predict_proba` or `predict` to a cut, and checks what it returns."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.utils import get_tags

from factory.errors import FactoryError
from factory.study.scoring.cuts import Cut
from factory.study.scoring.metrics import METRICS

PROBABILITY_TOLERANCE = 0.02  # of a row's sum, which half precision rounds
_TASKS = {"classifier": ["classification"], "regressor": ["regression"]}


def estimator_maker(given: Any) -> Callable[[], Any]:
    """From an instance, a class or a function, a source of estimators that share nothing that they learn."""
    is_maker = isinstance(given, type) or (callable(given) and not hasattr(given, "fit"))
    first = given() if is_maker else given
    if not hasattr(first, "fit") or not (hasattr(first, "predict_proba") or hasattr(first, "predict")):
        raise FactoryError(f"a model needs fit, and predict_proba or predict, which {type(first).__name__} lacks")
    if is_maker and given() is not first:
        return given
    return lambda: clone(first, safe=False)  # what has no get_params is copied whole


def tasks_of(estimator: Any) -> list[str]:
    """The task that it declares. Failing that, probabilities make it a classifier, and else it may be for either."""
    try:
        kind = get_tags(estimator).estimator_type
    except AttributeError:  # it does not inherit from scikit-learn's classes
        kind = None
    kind = kind or getattr(estimator, "_estimator_type", "")
    return _TASKS.get(kind) or (["classification"] if hasattr(estimator, "predict_proba") else list(METRICS))


def fit_and_predict(estimator: Any, cut: Cut) -> NDArray[np.float64]:
    """Class probabilities [queries, n_classes] or targets [queries]. The estimator gets copies, which it may alter."""
    context, queries = cut.x[: cut.n_support].astype(float), cut.x[cut.n_support :].astype(float)
    estimator.fit(context, cut.labels.copy())
    if cut.n_classes and hasattr(estimator, "predict_proba"):
        return _probabilities(estimator, queries, cut.n_classes)
    predictions = _checked("predict", estimator.predict(queries), (len(queries),))
    if not cut.n_classes:
        return predictions
    if len(strays := np.setdiff1d(predictions, np.arange(cut.n_classes))):
        raise FactoryError(f"predict returned {strays[0]:g}, which is no class: for a regressor, add --task regression")
    return np.eye(cut.n_classes)[predictions.astype(int)]


def _probabilities(estimator: Any, queries: NDArray[np.float64], n_classes: int) -> NDArray[np.float64]:
    """In the order of the class ids, whatever that of `classes_`. A class that the estimator dropped gets 0."""
    output = estimator.predict_proba(queries)
    classes = np.asarray(getattr(estimator, "classes_", range(n_classes)), dtype=float)
    if len(np.intersect1d(classes, np.arange(n_classes))) < len(classes):
        raise FactoryError(f"classes_ is {classes.tolist()}, but the labels were 0 to {n_classes - 1}")
    given = _checked("predict_proba", output, (len(queries), len(classes)))
    if given.min() < -PROBABILITY_TOLERANCE or np.abs(given.sum(1) - 1).max() > PROBABILITY_TOLERANCE:
        raise FactoryError("predict_proba returned rows that are not probabilities, which sum to 1")
    probabilities = np.zeros((len(queries), n_classes))
    probabilities[:, classes.astype(int)] = given
    return probabilities


def _checked(method: str, output: Any, shape: tuple[int, ...]) -> NDArray[np.float64]:
    values = np.asarray(output, dtype=float)
    if values.shape not in (shape, (*shape, 1)):
        raise FactoryError(f"{method} returned the shape {values.shape}, not {shape}")
    return values.reshape(shape)
