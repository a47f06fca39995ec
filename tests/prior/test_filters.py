"""The filters for unlearnable and for trivial tasks."""

import numpy as np
import pytest
from sklearn.ensemble import ExtraTreesRegressor

from factory.prior.filters import filter_reason
from factory.prior.filters_forest import Forest
from factory.prior.pipeline import generate
from factory.prior.settings import Quality
from factory.prior.table import Table
from factory.testing import check_leakage
from tests.prior.helpers import small

LEARNABLE, NOT_TRIVIAL = Quality(reject_unlearnable=True), Quality(reject_trivial=True)


def task(seed, signal, n_classes=0, rows=200):
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((5, rows), np.float32)
    y = signal * np.abs(x[3]) + rng.standard_normal(rows, np.float32)
    if n_classes:
        y = np.digitize(y, np.quantile(y, np.arange(1, n_classes) / n_classes)).astype(np.float32)
    return Table(x, y, rows, n_classes=n_classes)


def reason(table, quality):
    return filter_reason(table, quality, np.random.default_rng(0))


@pytest.mark.filterwarnings("ignore:Some inputs do not have OOB scores")
@pytest.mark.parametrize("n_classes", [0, 2, 5])
def test_the_forest_errs_as_much_as_scikit_learns(n_classes):
    ratios = []
    for seed in range(8):
        table = task(seed, 3, n_classes)
        forest = Forest(table, table.rows)
        forest.grow(25, np.random.default_rng(seed))
        of_mean, of_forest = forest.errors()
        y = np.eye(n_classes)[table.y.astype(int)] if n_classes else table.y
        theirs = ExtraTreesRegressor(25, max_depth=6, bootstrap=True, oob_score=True, random_state=seed)
        error = np.square(y - theirs.fit(table.x.T, y).oob_prediction_).sum() / np.square(y - y.mean(axis=0)).sum()
        ratios.append(of_forest.sum() / of_mean.sum() / error)
    assert abs(np.mean(ratios) - 1) < 0.05


@pytest.mark.parametrize("n_classes", [0, 3])
def test_noise_is_unlearnable_and_a_signal_is_not(n_classes):
    assert {reason(task(seed, 0, n_classes), LEARNABLE) for seed in range(20)} == {"unlearnable"}
    assert {reason(task(seed, 4, n_classes), LEARNABLE) for seed in range(20)} == {None}
    assert reason(task(0, 0, n_classes), NOT_TRIVIAL) is None


def test_a_long_table_shows_a_signal_too_faint_for_its_first_rows():
    assert reason(task(0, 0.25, rows=600), LEARNABLE) == "unlearnable"
    assert reason(task(0, 0.25, rows=20_000), LEARNABLE) is None


def test_the_units_of_the_target_do_not_matter():
    for scale in (1e-12, 1e20):
        table = task(0, 4)
        table.y *= scale
        assert reason(table, LEARNABLE) is None


def test_a_target_that_copies_a_feature_is_trivial():
    table = task(0, 4, n_classes=2)
    assert reason(table, NOT_TRIVIAL) is None
    table.x[2] = table.y
    assert (reason(table, NOT_TRIVIAL), reason(table, LEARNABLE)) == ("trivial", None)


def test_any_recipe_can_filter_and_calibration_rows_give_the_filter_power():
    rejected = {}
    for calibrate in ("false", "true"):
        recipe = small("g2b", "shape.support=0.3", "quality.reject_unlearnable=true", f"quality.calibrate={calibrate}")
        check_leakage(recipe, 6)
        made = [generate(recipe, 0, index) for index in range(40)]
        rejected[calibrate] = sum(reasons.count("unlearnable") for _, reasons in made)
        assert all((*e.x.shape, e.n_support) == recipe.shape.of_episode(0, e.index)[:3] for e, _ in made)
    assert 0 < rejected["true"] < rejected["false"] / 2
