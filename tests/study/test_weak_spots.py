"""Scores on synthetic episodes, split by their settings."""

import functools
import json
import operator
import runpy
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from joblib import parallel_config
from scipy import stats
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import roc_auc_score

from factory import evaluate
from factory.errors import FactoryError
from factory.study.evaluation.groups import groups_by
from manifests import open_release
from tests.study.learning import factory, invoke, refusal, train_tiny
from tests.support import make_episode, write_release

LINEAR = "sklearn.linear_model:LogisticRegression"


def episode(index):
    """A linear model solves the family "line", and cannot solve "band"."""
    made, family = make_episode(index, rows=80, features=2, n_classes=2), ["line", "band"][index % 2]
    y = made.y if family == "line" else (np.abs(made.x[:, 0]) > 0.67).astype(np.int64)
    realism = {"missingness": {"rate": index / 100, "columns": [0] * (index % 2)}} if index < 4 else {}
    omega = {"scm": {"family": family, "noise": index / 10}, "realism": realism}
    return replace(made, y=y, omega_json=json.dumps(omega))


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    return write_release(tmp_path_factory.mktemp("weak") / "release", 12, episode=episode)


@pytest.fixture(scope="module")
def result(release):
    with parallel_config("sequential"):
        return evaluate(LogisticRegression(), on=release, by="scm.family")


def counts(result, key):
    return {row["group"]: row["episodes"] for row in result.by(key).results[1:]}


def test_the_split_finds_the_family_that_a_model_is_bad_at(result):
    everything, band, line = result.results
    assert (everything["episodes"], band["group"], line["group"]) == (12, "band", "line")
    assert band["gap"] + band["gap_margin"] < -0.2
    assert min(band["forest"], line["forest"], line["score"]) > 0.95
    direct = [
        roc_auc_score(e.y[40:], LogisticRegression().fit(e.x[:40], e.y[:40]).predict_proba(e.x[40:])[:, 1])
        for e in map(episode, range(1, 12, 2))
    ]
    interval = band["score"] - band["margin"], band["score"] + band["margin"]
    assert interval == pytest.approx(tuple(stats.ttest_1samp(direct, 0).confidence_interval()), abs=1e-3)
    frame = result.to_pandas()
    assert frame[(frame["model"] == "model") & (frame["scm.family"] == "band")]["episode"].tolist() == [
        1,
        3,
        5,
        7,
        9,
        11,
    ]
    assert "band" in repr(result) and "band" in result._repr_html_()


def test_every_kind_of_setting_splits(result):
    assert counts(result, "realism.missingness") == {"on": 4, "off": 8}
    assert counts(result, "omega.scm.noise") == {"0 to 0.2": 3, "0.3 to 0.5": 3, "0.6 to 0.8": 3, "0.9 to 1.1": 3}
    assert counts(result, "realism.missingness.rate") == {"0": 1, "0.01": 1, "0.02": 1, "0.03": 1, "absent": 8}
    assert counts(result, "realism.missingness.columns") == {"0 listed": 2, "1 listed": 2, "absent": 8}
    assert counts(result, "shape.features") == {"2": 12}
    assert result.by("realism.missingness.rate").results[1]["margin"] is None


NUMBERS = st.floats(-1e9, 1e9) | st.sampled_from([1, 1.00001, 1.00002])


@given(st.lists(NUMBERS | st.none(), max_size=40) | st.lists(st.sampled_from([None, True, "absent", "a", 1])))
def test_each_episode_is_in_one_group_and_equal_values_share_it(values):
    groups = groups_by("key", [{"key": value} for value in values]).values()
    assert sorted(functools.reduce(operator.iadd, groups, [])) == list(range(len(values)))
    assert all(groups)
    assert sum(len({repr(values[member]) for member in group}) for group in groups) == len(set(map(repr, values)))


@pytest.mark.parametrize(
    ("option", "cause"),
    [
        ("--by=scm.famly", "did you mean 'scm.family'?"),
        ("--by=scm", "choose from scm.family, scm.noise"),
        ("--stressed", "--stressed is for real tables"),
        ("--cuts=2", "--cuts is for real tables"),
        ("--tables=iris", "--tables is for real tables"),
    ],
)
def test_a_bad_request_is_refused_before_any_fit(release, monkeypatch, option, cause):
    monkeypatch.setattr(LogisticRegression, "fit", None)
    assert cause in refusal("evaluate", LINEAR, "--on", release, option)


def test_episodes_that_cannot_be_scored_are_counted_and_a_fault_names_its_episode():
    flat = replace(episode(1), y=(np.arange(80) < 20).astype(np.int64))
    episodes = [episode(0), flat, make_episode(7, n_classes=0)]
    result = evaluate(LogisticRegression, on=episodes, references=False)
    assert (result.results[0]["episodes"], list(result.skipped.values())) == (1, [1, 1])
    assert "Left out 1 episode: the task is not classification." in repr(result)
    with pytest.raises(FactoryError, match=r"^Ridge failed on episode 7: InvalidParameterError"):
        evaluate(Ridge(alpha=-1), on=episodes)
    for wrong, cause in ([], "none was given"), ([flat], "task is not"), (iter([]), "sequence"), ([1], "a int"):
        with pytest.raises(FactoryError, match=cause):
            evaluate(Ridge, on=wrong)


def test_one_wild_query_does_not_decide_a_mean():
    calm = make_episode(n_classes=0)
    wild = replace(calm, x=calm.x * np.where(np.arange(24) == 23, 1e4, 1)[:, None].astype(np.float32))
    result = evaluate(Ridge(1e-6), on=[calm, calm, calm, wild], references=False)
    assert result.results[0]["score"] == pytest.approx((3 - 1) / 4)
    assert result.to_pandas()["r2"].min() < -1000


def test_the_sample_comes_from_the_whole_sequence_and_repeats():
    episodes = list(map(episode, range(100)))
    first, again = (evaluate(LogisticRegression, on=episodes, episodes=35, references=False) for _ in range(2))
    indices = first.to_pandas()["episode"]
    assert (indices.nunique(), indices.max() > 80, first.results) == (35, True, again.results)


def test_the_command_scores_a_checkpoint_and_says_if_it_has_seen_the_release(release, tmp_path):
    path = tmp_path / "model.pt"
    train_tiny(release, path, steps=1)
    arguments = "evaluate", path, "--on", release, "--by=scm.family", "--episodes=4"
    rows = json.loads(factory(*arguments, "--no-references", "--json"))["results"]
    with parallel_config("sequential"):
        printed = invoke(*arguments)
    assert f"{rows[0]['score']:.3f} ± {rows[0]['margin']:.3f}" in printed.stdout
    assert "scm.family: band" in printed.stdout and "Random forest" in printed.stdout
    assert "was trained on this release" in printed.stderr
    assert evaluate(path, on=open_release(release)[:2], references=False).notes
    assert not evaluate(path, on=[episode(20)], references=False).notes


def test_the_example_names_the_weak_spot(release, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["weak_spots.py", str(release)])
    with parallel_config("sequential"):
        runpy.run_path(str(Path(__file__).parents[2] / "examples" / "weak_spots.py"), run_name="__main__")
    spots = [line for line in capsys.readouterr().out.splitlines() if line.startswith("Weak spot")]
    assert "where scm.family is band" in spots[0]
