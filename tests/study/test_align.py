import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.metrics import roc_auc_score

from factory.cli import main
from factory.study import difficulty
from factory.study.alignment.align import align, marginal_distance, quantiles
from factory.study.alignment.structure import structure_of
from factory.study.alignment.survey import survey_release
from manifests import Release, open_release
from tests.support import make_episode, write_release


def structure(x):
    return structure_of(np.asarray(x, dtype=np.float32), np.random.default_rng(0))


def normal(seed, rows=500, columns=6):
    return np.random.default_rng(seed).standard_normal((rows, columns))


def alignment(make, real):
    return align([structure(make(seed)) for seed in range(20)], {"real": structure(real)}, iterations=4)[1]


def test_the_marginal_distance_has_its_known_values():
    low = quantiles(np.linspace(0, 1, 10_001))
    assert marginal_distance(low, low) == 0
    assert marginal_distance(low, low + 2) == pytest.approx(0.5)
    assert marginal_distance(low, low + 0.5) == pytest.approx(0.375, abs=1e-3)


def test_the_scores_follow_the_equations():
    column = np.array([1, -1, 1, -1])
    independent, copies = np.column_stack([column, [1, 1, -1, -1]]), np.column_stack([column, column])
    scores = alignment(lambda _: independent, copies)  # spectra of (1/2, 1/2) and (1, 0), and the same values
    assert scores.marginal.mean == pytest.approx(1)
    assert scores.correlation.mean == pytest.approx(np.exp(-5 * 0.5))
    assert (scores.q.mean, scores.q.deviation) == pytest.approx((np.exp(-1.25), 0))


def test_the_marginal_score_sees_shape_and_ignores_units():
    real = np.exp(1.5 * normal(99))
    alike = alignment(lambda seed: np.exp(1.5 * normal(seed)) * np.arange(1, 7) + 50, real)
    unlike = alignment(normal, real)
    assert alike.marginal.mean > 0.95 and unlike.marginal.mean < 0.9
    assert unlike.marginal.deviation > 0


def test_the_correlation_score_sees_shared_causes():
    def related(seed):
        return normal(seed) + 2 * normal(seed + 100, columns=1)

    assert alignment(related, related(99)).correlation.mean > 0.9
    assert alignment(normal, related(99)).correlation.mean < 0.4


@given(arrays(np.float32, (8, 4), elements=st.floats(width=32, allow_infinity=False) | st.just(np.nan)))
def test_any_table_has_a_finite_structure(x):
    found = structure(x)
    assert all(np.isfinite(part).all() for part in found)
    varying = sum(len(np.unique(column[~np.isnan(column)])) > 1 for column in x.T)
    assert len(found.spectrum) == varying and found.spectrum.sum() == pytest.approx(min(varying, 1))


def test_difficulty_agrees_with_scikit_learns_forest():
    ours, theirs = [], []
    for index in range(6):
        episode = make_episode(index, rows=384, features=8, n_support=128, missing_rate=0)
        x, y = episode.x + normal(index, 384, 8).astype(np.float32), episode.y
        ours.append(difficulty.episode_task(replace(episode, x=x)).score)
        forest = ExtraTreesClassifier(difficulty.TREES, random_state=0).fit(x[:128], y[:128])
        theirs.append(roc_auc_score(y[128:], forest.predict_proba(x[128:]), multi_class="ovr"))
    assert 0.6 < np.mean(ours) < 0.9 and np.mean(ours) == pytest.approx(np.mean(theirs), abs=0.02)


def test_the_profile_tells_signal_from_noise_and_counts_what_tasks_hold():
    episodes = [make_episode(i, rows=300, features=2, n_classes=[2, 2, 4, 0][i % 4]) for i in range(12)]
    episodes = [replace(e, x=np.column_stack([e.x[:, 0], e.x[:, 1] > 0]).astype(np.float32)) for e in episodes]
    shuffled = [replace(e, y=np.random.default_rng(e.index).permutation(e.y)) for e in episodes]
    easy, noise = (difficulty.profile([difficulty.episode_task(e) for e in each]) for each in (episodes, shuffled))
    assert easy.auc[0] > 0.98 and easy.r2[0] > 0.9
    assert noise.auc[1] == pytest.approx(0.5, abs=0.06) and noise.r2[2] < 0
    assert (easy.binary, easy.majority, easy.discrete, easy.missing) == pytest.approx(
        (2 / 3, 0.42, 0.5, 0.05), abs=0.02
    )


def test_a_task_whose_queries_are_of_one_class_has_no_score():
    found = difficulty.profile([difficulty.episode_task(make_episode(rows=12, n_support=11))])
    assert (found.tasks, found.auc) == (1, None)


def test_a_survey_reads_a_spread_sample_and_no_more(tmp_path, monkeypatch):
    release, starts, read = open_release(write_release(tmp_path, 400, shard_size=200)), [], Release.read
    monkeypatch.setattr(Release, "read", lambda self, start, stop: starts.append(start) or read(self, start, stop))
    survey = survey_release(release, 12)
    assert len(starts) == len(survey.structures) == len(survey.tasks) == 12
    assert min(starts) < 100 and max(starts) > 300


def test_the_command_ranks_releases_and_repeats_itself(tmp_path):
    def skewed(index):
        episode = make_episode(index, rows=200, features=6)
        return replace(episode, x=np.exp(2 * episode.x))

    pd.DataFrame(normal(0)).add_prefix("x").assign(label=["a", "b"] * 250).to_csv(tmp_path / "real.csv")
    write_release(tmp_path / "near", 6, rows=200, features=6)
    write_release(tmp_path / "far", 6, episode=skewed)
    arguments = ["align", f"{tmp_path}/near", f"{tmp_path}/far", "--real", f"{tmp_path}/real.csv", "--target", "label"]
    result = json.loads(CliRunner().invoke(main, [*arguments, "--json"]).stdout)
    near, far = result["releases"]
    assert (near["label"], far["label"], result["iterations"], result["episodes"]) == ("near", "far", 10, 50)
    assert near["mean"]["marginal"]["mean"] > 0.98 > 0.9 > far["mean"]["marginal"]["mean"]
    assert result["real"]["difficulty"]["auc"][1] == pytest.approx(0.5, abs=0.08)
    assert (
        "{mean:.3f} ± {deviation:.3f}".format(**far["alignment"]["real"]["q"])
        in CliRunner().invoke(main, arguments).stdout
    )


def test_a_real_table_with_nothing_to_compare_is_refused(tmp_path):
    (tmp_path / "flat.csv").write_text("a,target\n" + "1,x\n1,y\n" * 6)
    write_release(tmp_path / "release", 1)
    result = CliRunner().invoke(main, ["align", f"{tmp_path}/release", "--real", f"{tmp_path}/flat.csv"])
    assert result.exit_code == 1 and "no feature of the real table 'flat' varies" in result.stderr
