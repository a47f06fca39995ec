"""The family and the modules that the tuned variant adds."""

import numpy as np
import pytest

from tests.prior.helpers import episodes, small

SHAPE = ["shape.rows=3000", "shape.features=6", "shape.task=regression", "scm.score_noise=0.001", "scm.clip=6"]
PLAIN = ["discrete=0", "correlation=0.01", "nonlinear=0", "noise=0.001"]


def responses(*settings, others=(), count=10):
    keys = [f"scm.response.{setting}" for setting in (*PLAIN, *settings)]
    return episodes(small("g1a", "scm.family=response", *SHAPE, *keys, *others), count)


def explained_by_a_line(episode):
    design = np.column_stack([episode.x, np.ones(len(episode.y))])
    return 1 - np.linalg.lstsq(design, episode.y)[1][0] / len(episode.y) / episode.y.var()


@pytest.mark.parametrize("noise", [0.001, 0.5, 2])
def test_a_linear_response_has_the_noise_that_was_asked_for(noise):
    for episode in responses(f"noise={noise}"):
        assert explained_by_a_line(episode) == pytest.approx(1 / (1 + noise**2), abs=0.04)


def test_a_nonlinear_response_is_a_function_of_the_features_that_no_line_fits():
    tasks = responses("nonlinear=1", "curves=bump", "discrete=1", "levels=4", "order=3")
    assert np.median([explained_by_a_line(episode) for episode in tasks]) < 0.7
    for episode in tasks:
        _, first, cell = np.unique(episode.x, axis=0, return_index=True, return_inverse=True)
        assert len(first) < 2500 and np.abs(episode.y - episode.y[first][cell]).max() < 0.02
        assert set(episode.column_types) == {"ordinal"}


def test_rounding_moves_a_cell_by_at_most_half_a_step_and_ties_it_with_others():
    settings = ["realism.rounding={ on = true, p = 1, share = 1, step = 0.25 }"]
    for exact, rounded in zip(responses(), responses(others=settings), strict=True):
        assert np.abs(rounded.x - exact.x).max() <= 0.126
        assert np.array_equal(rounded.x * 4, np.rint(rounded.x * 4)) and np.array_equal(rounded.y, exact.y)


def test_repeated_rows_copy_support_rows_whole_at_the_rate_asked_for():
    settings = ["realism.repeated_rows={ on = true, p = 1, rate = 0.2 }"]
    for before, after in zip(responses(), responses(others=settings), strict=True):
        old, new = (np.column_stack([episode.x, episode.y]) for episode in (before, after))
        copies = new[(old != new).any(axis=1)]
        assert len(copies) / len(new) == pytest.approx(0.2, abs=0.03)
        assert {row.tobytes() for row in copies} <= {row.tobytes() for row in old[: before.n_support]}


def test_environments_shift_rows_in_groups_that_both_support_and_query_hold():
    settings = ["shift.environments={ on = true, p = 1, count = 3, share = 1, offset = 2, scale = 0, effect = 1 }"]
    for plain, pooled in zip(responses(), responses(others=settings), strict=True):
        moves = pooled.x - plain.x
        same_as_row = np.abs(moves[:, None] - moves[:40]).max(axis=2) < 0.05
        groups = same_as_row.argmax(axis=1)
        assert same_as_row.any(axis=1).all()
        assert len(set(groups[: plain.n_support])) == len(set(groups[plain.n_support :])) == 3
        assert "environments" in pooled.omega["causal_graph"]["nodes"]


def test_no_feature_of_a_tuned_task_gives_its_label_away_by_design():
    def gives_away(episode):
        return any(len(set(zip(column, episode.y, strict=True))) == len(set(column)) <= 10 for column in episode.x.T)

    tasks = episodes(small("tuned", "shape.rows=400", "scm.family.graph=0"), 300)
    assert sum(map(gives_away, tasks)) <= 3


@pytest.mark.parametrize("family", ["response", "clusters"])
def test_each_of_many_classes_keeps_a_support_row_once_the_calibration_rows_are_dropped(family):
    shape = ["shape.rows=600", "shape.support=0.4", "shape.classes=100", "shape.task=classification"]
    for episode in episodes(small("tuned", f"scm.family={family}", "quality.reject_unlearnable=false", *shape), 5):
        assert episode.attempt < 8 and len(set(episode.y[: episode.n_support])) == 100
