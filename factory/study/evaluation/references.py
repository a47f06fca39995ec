"""Classical models, fitted to the same context rows as the model under test."""

from collections.abc import Sequence
from typing import Any

from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from factory.study.evaluation.estimators import fit_and_predict
from factory.study.scoring.cuts import Cut

FOREST = "random forest"


def linear_model(classes: bool) -> BaseEstimator:
    return make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000) if classes else Ridge())


def linear(cuts: Sequence[Cut]) -> list[NDArray[Any]]:
    return [fit_and_predict(linear_model(cut.n_classes > 0), cut) for cut in cuts]


def forest(cuts: Sequence[Cut]) -> list[NDArray[Any]]:
    kind = RandomForestClassifier if cuts[0].n_classes else RandomForestRegressor
    return [fit_and_predict(kind(random_state=0), cut) for cut in cuts]


REFERENCES = {FOREST: forest, "linear": linear}
