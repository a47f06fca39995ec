"""Our trees are those of scikit-learn and XGBoost."""

import numpy as np
import pytest
import xgboost
from sklearn.ensemble import ExtraTreesRegressor, RandomForestRegressor
from sklearn.tree import DecisionTreeRegressor

from factory.prior.draws import Draws
from factory.prior.scm.tree_fitting import average, binned, boost

FITTED, ROWS = 64, 200


def task(seed, inputs, outputs=5):
    """Inputs of which the last has ties, and noisy targets for the fitted rows."""
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((inputs, ROWS), np.float32)
    x[1:][-1:] = x[1:][-1:].round()
    y = np.tanh(rng.standard_normal((outputs, inputs)) @ x[:, :FITTED]) + 0.5 * rng.standard_normal((outputs, FITTED))
    return x, y.astype(np.float32), Draws(f"trees{seed}", ROWS, FITTED)


def comparable_rows(inputs):
    """Two inputs can split a node's fitted rows alike. Either may then be chosen, and other rows can tell which."""
    return ROWS if inputs == 1 else FITTED


@pytest.mark.parametrize(("inputs", "depth"), [(1, 3), (1, 8), (3, 1), (6, 4)])
def test_a_decision_tree_is_scikit_learns(inputs, depth):
    for seed in range(10):
        (x, y, draws), rows = task(seed, inputs), comparable_rows(inputs)
        theirs = DecisionTreeRegressor(max_depth=depth, min_samples_leaf=3).fit(x.T[:FITTED], y.T).predict(x.T).T
        ours = average("decision_tree", x, y, depth, 2, draws)
        np.testing.assert_allclose(ours[:, :rows], theirs[:, :rows], atol=1e-5)


@pytest.mark.parametrize(("inputs", "depth", "bins"), [(1, 3, 16), (3, 2, 8), (6, 4, 16)])
def test_boosting_is_xgboosts(inputs, depth, bins):
    settings = {"max_depth": depth, "eta": 0.6, "base_score": 0, "nthread": 1, "multi_strategy": "multi_output_tree"}
    for seed in range(10):
        x, y, draws = task(seed, inputs)
        codes = binned(x, FITTED, bins)
        theirs = xgboost.train(settings, xgboost.DMatrix(codes.T[:FITTED], y.T), 3).inplace_predict(codes.T).T
        rows = comparable_rows(inputs)
        np.testing.assert_allclose(boost(codes, y, depth, 3, draws)[:, :rows], theirs[:, :rows], atol=1e-5)


def test_bins_are_even_and_keep_a_rare_level_apart():
    x = np.stack([np.arange(64), np.arange(64) > 0]).astype(np.float32)
    even, rare = binned(x, 64, 16).astype(int)
    assert np.bincount(even).tolist() == [4] * 16 and rare[0] < rare[1] == rare[-1]


@pytest.mark.parametrize("kind", ["extra_trees", "random_forest"])
def test_a_large_forest_converges_to_scikit_learns(kind):
    x, y, draws = task(0, 5)
    if kind == "extra_trees":
        theirs = ExtraTreesRegressor(400, max_depth=3, min_samples_leaf=3, random_state=0).fit(x.T[:FITTED], y.T)
    else:  # with a limit on weight, a row that was drawn twice counts twice towards a leaf, as in ours
        options = {"max_depth": 3, "min_weight_fraction_leaf": 2.5 / FITTED, "max_features": 0.6, "random_state": 0}
        theirs = RandomForestRegressor(400, **options).fit(x.T[:FITTED], y.T)
    expected = theirs.predict(x.T).T
    other = {"extra_trees": "random_forest", "random_forest": "extra_trees"}[kind]
    error, other_error = ((average(name, x, y, 3, 2000, draws) - expected).std() for name in (kind, other))
    assert error < 0.03 and other_error > 0.08  # 400 trees leave a sampling error of about 0.02
