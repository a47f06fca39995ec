"""Results on real tables are split into those where trees beat a line, and the rest."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from factory import evaluate
from factory.study.evaluation import nonlinearity
from factory.study.evaluation.nonlinearity import lead_of_trees, nonlinear_names
from tests.study.learning import factory, table, write_tables


def bent(name, n_classes):
    """Its target follows the size of the first column, whatever the sign."""
    straight = table(name, n_classes)
    size = np.abs(straight.x[:, 0])
    return replace(straight, y=(size > np.median(size)).astype(np.int64) if n_classes else size)


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr(nonlinearity, "user_cache_path", lambda _: tmp_path / "cache")
    return tmp_path / "cache"


def test_bent_tables_are_nonlinear_in_both_tasks_and_straight_ones_are_not(cache):
    tables = [bent("bent classes", 2), bent("bent quantity", 0), table("classes", 2), table("quantity", 0)]
    assert nonlinear_names(tables) == {"bent classes", "bent quantity"}


def test_a_verdict_is_kept_by_content_and_survives_a_damaged_or_unwritable_cache(cache, monkeypatch):
    fits = []
    monkeypatch.setattr(nonlinearity, "lead_of_trees", lambda one: fits.append(one.name) or 0.5)
    for one in table("a"), table("renamed"), table("other", seed=1):
        assert nonlinear_names([one]) == {one.name}
    assert fits == ["a", "other"]
    for path in cache.glob("*/*"):
        path.write_text("{")
    assert nonlinear_names([table("a")]) == {"a"}
    monkeypatch.setattr(nonlinearity, "user_cache_path", lambda _: path)
    assert nonlinear_names([table("a")]) == {"a"}


def test_tiny_tables_rare_classes_and_empty_columns_get_a_verdict():
    lonely = replace(table(n_classes=2), y=(np.arange(300) == 0).astype(int))
    assert lead_of_trees(lonely) == 0
    holed = replace(table(), x=table().x * np.float32([1, 1, np.nan]))
    for one in table(rows=10), table(n_classes=0, rows=10), table(n_classes=60, rows=240), holed:
        assert lead_of_trees(one) < 0.1


def test_an_evaluation_gives_the_mean_of_each_part(cache, tmp_path):
    real = write_tables(tmp_path / "real", bent("bent", 2), table("a", 2), table("b", 2, seed=1))
    result = evaluate(LogisticRegression, real, references=False, cuts=1)
    scores = result.to_pandas().query("model == 'model'").groupby("nonlinear")["log_loss"].mean()
    summary = result.summary()["log_loss"].xs("model", level="model").droplevel(["task", "condition"])
    assert summary["nonlinear"] == scores[True] > 0.6
    assert summary["rest"] == pytest.approx(scores[False])
    assert summary["all"] == pytest.approx((summary["nonlinear"] + 2 * summary["rest"]) / 3)
    printed = factory(
        "evaluate", "sklearn.linear_model:LogisticRegression", "--real", real, "--no-references", "--cuts=1"
    )
    [line] = (line for line in printed.splitlines() if line.startswith("model") and "nonlinear (1)" in line)
    assert f"{scores[True]:.4f}" in line
