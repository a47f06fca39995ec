"""Classical models, fitted to the same context rows as the model under test."""

from collections.abc import Sequence
from typing import Any

from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from factory.study.evaluation.estimators import fit_and_predict
from factory.study.scoring.cuts import Cut

FOREST = "random forest"
# Few and small trees, so that thousands of rows take a fraction of a second.
BOOSTING = {
    "max_iter": 40,
    "learning_rate": 0.2,
    "max_leaf_nodes": 12,
    "min_samples_leaf": 10,
    "l2_regularization": 1,
    "max_bins": 63,
    "early_stopping": False,
    "random_state": 0,
}


def linear_model(classes: bool) -> BaseEstimator:
    return make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000) if classes else Ridge())


def linear(cuts: Sequence[Cut]) -> list[NDArray[Any]]:
    return [fit_and_predict(linear_model(cut.n_classes > 0), cut) for cut in cuts]


def forest(cuts: Sequence[Cut]) -> list[NDArray[Any]]:
    kind = RandomForestClassifier if cuts[0].n_classes else RandomForestRegressor
    return [fit_and_predict(kind(random_state=0), cut) for cut in cuts]


def boosted_trees(cuts: Sequence[Cut]) -> list[NDArray[Any]]:
    kind = HistGradientBoostingClassifier if cuts[0].n_classes else HistGradientBoostingRegressor
    return [fit_and_predict(kind(**BOOSTING), cut) for cut in cuts]


REFERENCES = {FOREST: forest, "linear": linear}
