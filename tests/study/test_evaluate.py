import json
import re
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from joblib import parallel_config
from sklearn import metrics

from factory.errors import FactoryError
from factory.study.presets import EvaluationProtocol
from factory.study.scoring.cuts import cuts_of
from factory.study.scoring.metrics import classification_scores, regression_scores, score_table
from factory.study.scoring.predict import predict
from factory.study.training.checkpoint import Checkpoint
from tests.study.learning import PROTOCOL, factory, invoke, notices, refusal, table, train_tiny, write_tables
from tests.support import make_episode, write_release

CPU = torch.device("cpu")


def easy(index):
    """Both tasks. Signs vary, so that only the labels can tell which way the target runs."""
    episode = make_episode(index, rows=48, features=2, n_classes=3 * (index // 4 % 2))
    return replace(episode, x=episode.x * (-1) ** index)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    train_tiny(write_release(folder / "release", 256, episode=easy), folder / "model.pt", steps=200, rate=0.01)
    return folder / "model.pt"


@pytest.fixture(scope="module")
def real(tmp_path_factory):
    tables = table("three", features=2), table("[b]two", 2, features=2, seed=1), table("price", 0, features=2)
    return write_tables(tmp_path_factory.mktemp("real"), *tables)


@given(st.integers(0, 2**32 - 1), st.integers(2, 6))
def test_the_metrics_equal_scikit_learns(seed, n_classes):
    rng = np.random.default_rng(seed)
    answers = np.append(rng.integers(-1, n_classes, 12), [0, 1])
    tied = rng.dirichlet(np.ones(n_classes), len(answers)).round(1)
    guesses, ranked = tied.argmax(1), set(answers) - {-1}
    scores = classification_scores(answers, tied)
    del scores["log_loss"]
    assert scores == pytest.approx(
        {
            "roc_auc": np.mean([metrics.roc_auc_score(answers == label, tied[:, label]) for label in ranked]),
            "accuracy": metrics.accuracy_score(answers, guesses),
            "f1": metrics.f1_score(answers, guesses, average="macro"),
        }
    )
    truth, guess = rng.standard_normal((2, 20))
    expected = {"r2": metrics.r2_score(truth, guess), "rmse": metrics.root_mean_squared_error(truth, guess)}
    assert regression_scores(truth, guess) == pytest.approx(expected)


@given(st.integers(0, 2**32 - 1), st.integers(2, 6))
def test_log_loss_equals_scikit_learns_until_a_probability_meets_its_floor(seed, n_classes):
    rng = np.random.default_rng(seed)
    answers, given = np.append(rng.integers(n_classes, size=12), [0, 1]), rng.dirichlet([9] * n_classes, 14)
    expected = metrics.log_loss(answers, given, labels=range(n_classes))
    assert classification_scores(answers, given)["log_loss"] == pytest.approx(expected)
    sure = np.eye(2)[[0, 1, 1, 1]]  # right twice, wrong once, and asked for a class that the context lacks
    assert classification_scores(np.array([0, 1, 0, -1]), sure)["log_loss"] == pytest.approx(-np.log(1e-4) / 2)


@given(st.integers(10, 500), st.integers(1, 20), st.sampled_from([0, 2, 3]))
def test_cuts_keep_to_the_protocol_and_never_repeat_a_row(rows, features, n_classes):
    for cut in cuts_of(table(n_classes=n_classes, rows=rows, features=features), EvaluationProtocol(cuts=2)):
        assert cut.n_support == min(128, rows // 2)
        assert cut.x.shape == (min(cut.n_support + 256, rows), min(features, 12))
        assert len(np.unique(cut.x, axis=0)) == len(cut.x)
        assert not n_classes or set(cut.labels) == set(range(cut.n_classes))


def test_missing_cells_get_the_mean_of_the_context_alone():
    whole = table()
    holed = replace(whole, x=np.where((whole.x > 1) | [False, False, True], np.nan, whole.x))
    full, cut = cuts_of(whole, PROTOCOL)[0], cuts_of(holed, PROTOCOL)[0]
    assert (cut.x == 0).all(0).sum() == 1
    for before, after in zip(full.x.T, cut.x.T, strict=True):
        context = before[:40]
        assert not after.any() or after[before > 1] == pytest.approx(context[context <= 1].mean(), abs=1e-6)


def test_each_stress_does_what_it_says():
    source = replace(table(n_classes=2, rows=3000, features=6), categorical=np.arange(6) >= 4)
    plain, shift, shortcut, missing = (
        cuts_of(source, EvaluationProtocol(context=1000, queries=1000, cuts=1), condition)[0]
        for condition in ("plain", "shift", "shortcut", "missing")
    )
    moved = shift.x != plain.x
    assert not moved[:1000].any()
    assert (moved.any(0).sum(), moved[:, plain.categorical].any()) == (2, False)
    assert np.corrcoef(shortcut.x[:1000, -1], plain.labels)[0, 1] == pytest.approx(0.71, abs=0.05)
    assert np.corrcoef(shortcut.x[1000:, -1], plain.answers)[0, 1] == pytest.approx(-0.71, abs=0.05)
    assert np.mean(missing.x != plain.x) == pytest.approx(0.25, abs=0.02)


def test_a_table_with_one_member_of_its_second_class_is_refused():
    with pytest.raises(FactoryError, match="lonely cannot be scored"):
        cuts_of(replace(table("lonely", 2), y=(np.arange(300) == 0).astype(int)), PROTOCOL)


@pytest.mark.parametrize("n_classes", [11, 25])
def test_more_classes_than_the_learner_knows_are_scored(trained, n_classes):
    learner = partial(predict, Checkpoint.load(trained).model(CPU))
    many, protocol = table(n_classes=n_classes, rows=600, features=1), EvaluationProtocol(context=200, cuts=1)
    [probabilities] = learner(cuts_of(many, protocol))
    assert probabilities.shape == (256, n_classes)
    assert probabilities.sum(1) == pytest.approx(1)
    assert score_table(learner, many, protocol)["roc_auc"] > 0.8


def test_the_learner_learns_both_tasks_and_the_control_stays_at_chance(trained, real):
    report = json.loads(factory("evaluate", trained, "--real", real, "--no-references", "--cuts=20", "--json"))
    classes, quantity = (result["mean"] for result in report["results"])
    assert classes["learner"]["roc_auc"] > 0.9
    assert classes["shuffled labels"]["roc_auc"] == pytest.approx(0.5, abs=0.08)
    assert quantity["learner"]["r2"] > 0.8
    assert quantity["shuffled labels"]["r2"] < 0.1
    assert quantity["learner"]["rmse"] < 0.45  # in deviations, though the target's is 50


def test_references_are_scored_on_the_same_cuts_and_names_stay_text(trained, real):
    with parallel_config("sequential"):
        printed = factory("evaluate", trained, "--real", real, "--cuts=1", "--tables=[b]two,price")
    assert "[b]two" in printed
    assert "three" not in printed
    scores = [
        float(score)
        for score in re.findall(r"^(?:random forest|linear) +all \(1, \w+ nonlinear\) +(\S+)", printed, re.M)
    ]
    assert len(scores) == 4
    assert min(scores) > 0.9


def test_the_stressed_score_is_the_mean_of_the_stresses(trained, real):
    arguments = "evaluate", trained, "--real", real, "--no-references", "--tables=three", "--json"
    plain, stressed = (
        {r["condition"]: r["mean"]["learner"]["roc_auc"] for r in json.loads(factory(*arguments, *more))["results"]}
        for more in ([], ["--stressed"])
    )
    assert stressed.pop("stressed") == pytest.approx(np.mean(list(stressed.values())))
    assert list(stressed) == ["shift", "shortcut", "missing"]
    assert max(stressed["shortcut"], stressed["missing"]) < plain["plain"]


def test_tables_of_a_task_that_was_never_trained_are_not_scored(real, tmp_path):
    path = tmp_path / "model.pt"
    train_tiny(write_release(tmp_path / "release", 8), path, steps=1)
    assert json.loads(factory("evaluate", path, "--real", real, "--no-references", "--json"))["skipped"] == ["price"]
    for command in (["evaluate", "--no-references"], ["probe"]):
        printed = invoke(*command, path, "--real", real, "--cuts=1")
        assert notices(printed) == ["Left out, since their task is not classification: price"]
    assert "trained for classification" in refusal("evaluate", path, "--real", real, "--tables=price")
    assert "did you mean 'three'" in refusal("evaluate", path, "--real", real, "--tables=thre")


def test_probes_read_a_real_signal_and_find_none_in_noise(trained, tmp_path):
    signal = table("signal", 2, features=2)
    noise = replace(signal, name="noise", y=np.random.default_rng(1).permutation(signal.y))
    real = write_tables(tmp_path, signal, noise, table("many", 12, features=1), table("price", 0))
    report = json.loads(factory("probe", trained, "--real", real, "--queries=200", "--json"))["tables"]
    assert report.keys() == {"signal", "noise", "many"}
    assert report["signal"].keys() == {str(trained), "untrained"}
    assert report["signal"]["untrained"] != report["signal"][str(trained)]
    assert min(report["signal"][str(trained)]) > 0.85
    assert report["noise"][str(trained)] == pytest.approx([0.5, 0.5], abs=0.12)
    assert "L2" in factory("probe", trained, "--real", real, "--tables=signal")


def test_learners_of_different_sizes_are_not_probed_against_one_control(trained, tmp_path):
    train_tiny(write_release(tmp_path / "release", 8), tmp_path / "deep.pt", steps=1, layers=3)
    assert "differs from the first" in refusal("probe", trained, tmp_path / "deep.pt")
