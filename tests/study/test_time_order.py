"""In time order, the context comes from earlier rows, and nothing in it depends on later ones."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression

from factory import evaluate
from factory.errors import FactoryError
from factory.study.presets import EvaluationProtocol
from factory.study.scoring.cuts import CONDITIONS, cuts_of
from tests.study.learning import TINY_OPTIONS, factory, refusal, table, write_tables

IN_ORDER = EvaluationProtocol(context=40, queries=60, cuts=3, time_ordered=True)


@given(st.integers(20, 500), st.sampled_from([0, 2, 3]))
def test_every_query_is_later_than_its_whole_context(rows, n_classes):
    clock = replace(table(n_classes=n_classes, rows=rows), x=np.arange(rows, dtype=np.float32)[:, None])
    cuts = cuts_of(clock, IN_ORDER)
    assert len({cut.x.shape for cut in cuts}) == 1
    for cut in cuts:
        assert cut.x[: cut.n_support].max() < cut.x[cut.n_support :].min()
        assert len(np.unique(cut.x)) == len(cut.x)


@pytest.mark.parametrize("n_classes", [0, 3])
@pytest.mark.parametrize("condition", CONDITIONS)
def test_other_later_rows_leave_the_context_as_it_is(n_classes, condition):
    first = replace(table(n_classes=n_classes), categorical=np.array([False, False, True]))
    first.x[:, 2], first.x[::7, 1] = np.arange(300) % 3, np.nan
    second = replace(first, x=first.x.copy(), y=first.y.copy())
    second.x[240:, :2] += 50
    second.x[:, 2] = np.where(np.arange(300) < 270, second.x[:, 2] + 1, 0)  # a late category that sorts first
    second.y[240:] = first.y[240:][::-1] * (1 if n_classes else 9)
    for one, other in zip(cuts_of(first, IN_ORDER, condition), cuts_of(second, IN_ORDER, condition), strict=True):
        assert np.array_equal(one.x[:40], other.x[:40])
        assert np.array_equal(one.labels, other.labels)


def test_a_rule_that_turns_over_time_fools_a_model_only_in_time_order():
    turning = table(n_classes=2, rows=400)
    turning.y[280:] = 1 - turning.y[280:]
    shuffled, ordered = (
        evaluate(LogisticRegression, [turning], references=False, time_ordered=flag).results[0]["mean"]["model"]
        for flag in (False, True)
    )
    assert ordered["roc_auc"] < 0.4 < 0.6 < shuffled["roc_auc"]


def test_a_late_class_counts_as_an_error_and_is_reported():
    late = replace(table("late", 2, rows=400), n_classes=3)
    late.y[360:] = 2
    result = evaluate(LogisticRegression, [late], references=False, time_ordered=True)
    unseen, scores = result.coverage["late"]["unseen_classes"], result.results[0]["mean"]["model"]
    assert 0.2 < unseen < 0.5
    assert scores["accuracy"] <= 1 - unseen
    assert scores["log_loss"] > -unseen * np.log(1e-4)
    assert f"count as errors: late ({unseen:.1%})" in result.notes[0]


def test_cuts_that_cannot_be_scored_are_counted_and_a_table_without_any_is_refused():
    quiet = table("quiet", 2, rows=400)
    quiet.y[300:] = 0
    assert "quiet (5)" in evaluate(LogisticRegression, [quiet], references=False, time_ordered=True).notes[0]
    with pytest.raises(FactoryError, match="quiet cannot be scored in time order"):
        cuts_of(replace(quiet, y=np.arange(400) // 200), IN_ORDER)


def test_tables_that_are_known_not_to_be_in_time_order_are_refused(tmp_path):
    days = pd.date_range("2024-01-01", periods=60)
    pd.DataFrame({"day": days[::-1], "target": np.arange(60) % 2}).to_csv(tmp_path / "sales.csv", index=False)
    arguments = "evaluate", "sklearn.naive_bayes:GaussianNB", "--time-ordered"
    assert "by 'day', its latest row comes first" in refusal(*arguments, "--real", tmp_path)
    assert "bundled tables are not in time order" in refusal(*arguments)
    assert "--time-ordered is for real tables" in refusal(*arguments, "--on", tmp_path)


def test_an_ablation_in_time_order_scores_as_evaluate_does_and_leaves_no_such_default(tmp_path):
    real = write_tables(tmp_path / "real", table())
    arguments = "tabpfn-v1", "--steps=1", "--seeds=1", "--rows=32", "--no-curves", "--out", tmp_path, *TINY_OPTIONS
    report = json.loads(factory("ablate", *arguments, "--real", real, "--time-ordered", "--json"))
    [entry], [checkpoint] = report["results"][0]["entries"].values(), report["runs"]["tabpfn-v1"]["checkpoints"]
    ordered, default = (evaluate(checkpoint, real, references=False, **more) for more in ({"time_ordered": True}, {}))
    assert entry["mean"] == ordered.results[0]["mean"]["learner"] != default.results[0]["mean"]["learner"]
    assert "curve" not in entry
