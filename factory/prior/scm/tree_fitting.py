"""Fits scikit-learn and XGBoost trees by their cheapest calls."""

from typing import Any

import numpy as np
import sklearn
import xgboost
from numpy.typing import NDArray
from sklearn.tree import DecisionTreeRegressor, ExtraTreeRegressor

from factory.prior.draws import Floats


def fit_and_predict(
    kind: str, depth: int, trees: int, bins: int, x: Floats, targets: Floats, rng: np.random.Generator
) -> NDArray[Any]:
    """Fit `targets` [n, outputs] on the first n rows of `x` [rows, inputs], and predict every row."""
    if kind == "xgboost":
        return _boost(depth, trees, bins, x, targets).reshape(len(x), -1)
    # The forest classes spend milliseconds on joblib and validation, so their trees are averaged here.
    count = 1 if kind == "decision_tree" else trees
    state = np.random.RandomState(rng.bit_generator)
    with sklearn.config_context(assume_finite=True, skip_parameter_validation=True):
        return np.mean([_grow(kind, depth, x, targets, state) for _ in range(count)], axis=0)


def _grow(kind: str, depth: int, x: Floats, targets: Floats, state: np.random.RandomState) -> NDArray[Any]:
    forest = kind == "random_forest"
    learner = ExtraTreeRegressor if kind == "extra_trees" else DecisionTreeRegressor
    tree = learner(
        max_depth=depth, min_samples_leaf=min(3, len(targets) // 4), max_features=0.6 if forest else None,
        random_state=state,
    )  # fmt: skip
    sample = state.randint(len(targets), size=len(targets)) if forest else slice(len(targets))
    tree.fit(x[sample], targets[sample], check_input=False)
    return tree.tree_.predict(x).reshape(len(x), -1)


def _boost(depth: int, rounds: int, bins: int, x: Floats, targets: Floats) -> NDArray[Any]:
    data = xgboost.DMatrix(x[: len(targets)], targets, nthread=1)
    settings = {"max_depth": depth, "eta": 0.6, "max_bin": bins, "base_score": 0, "nthread": 1}
    booster = xgboost.Booster(settings | {"multi_strategy": "multi_output_tree"}, [data])
    for iteration in range(rounds):
        booster.update(data, iteration)
    return booster.inplace_predict(x, validate_features=False)
