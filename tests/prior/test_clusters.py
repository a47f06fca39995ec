"""The cluster family."""

import numpy as np
import pytest

from tests.prior.helpers import correlation, episodes, small

PLAIN = ["modes=1", "volume=0", "correlation=0.01", "unevenness=0", "ordered=0", "separation=3"]


def clusters(*settings, task="classification", count=1):
    shape = ["shape.rows=3000", "shape.features=8", "shape.classes=3", f"shape.task={task}", "target.imbalance=0"]
    keys = [f"scm.clusters.{setting}" for setting in (*PLAIN, *settings)]
    return episodes(small("g1a", "scm.family=clusters", "scm.clip=6", *shape, *keys), count)


def centres_and_residuals(episode):
    centres = np.array([episode.x[episode.y == label].mean(0) for label in range(episode.n_classes)])
    return centres, episode.x - centres[episode.y]


@pytest.mark.parametrize("separation", [1, 4])
def test_classes_stand_as_far_apart_as_asked(separation):
    found = map(centres_and_residuals, clusters(f"separation={separation}", count=30))
    spreads = [(centres.var(0, ddof=1) / residuals.var(0)).sum() for centres, residuals in found]
    assert np.sqrt(np.mean(spreads)) == pytest.approx(separation, rel=0.12)


def test_the_labels_are_exactly_the_clusters():
    (episode,) = clusters("separation=20")
    centres, _ = centres_and_residuals(episode)
    assert np.array_equal(np.square(episode.x[:, None] - centres).sum(2).argmin(1), episode.y)


@pytest.mark.parametrize(("weight", "rank_one"), [(0.01, False), (20, True)])
def test_shared_factors_correlate_the_features_within_a_class(weight, rank_one):
    (episode,) = clusters("factors=1", f"correlation={weight}")
    top = np.linalg.eigvalsh(np.corrcoef(centres_and_residuals(episode)[1].T))[-1]
    assert top > 6 if rank_one else top < 1.2


def test_an_ordered_regression_target_drives_the_features_linearly():
    (episode,) = clusters("ordered=1", "separation=20", task="regression")
    assert max(abs(correlation(column, episode.y)) for column in episode.x.T) > 0.98
