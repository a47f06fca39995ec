"""The laws of the random numbers that every part is built on."""

from collections import Counter

import numpy as np
import pytest
from scipy import stats

from factory.prior.draws import Draws, key_hash, unit_draw


def assert_independent_uniforms(lines):
    count, length = np.shape(lines)
    assert stats.kstest(np.ravel(lines), "uniform").pvalue > 1e-3
    for moment in (np.asarray(lines), np.abs(np.asarray(lines) - 0.5)):
        np.testing.assert_allclose(np.corrcoef(moment), np.eye(count), atol=4.5 / length**0.5)


@pytest.mark.parametrize(("rows", "n_support"), [(7, 3), (6, 4), (5, 5)])
def test_every_cell_of_every_call_is_a_draw_of_its_own(rows, n_support):
    def cells(index):
        draws = Draws(f"0/{index}/0/scm", rows, n_support)
        normal = stats.norm.cdf(np.concatenate([draws.normal(2), draws.weights(3)], axis=None))
        uniform = draws.uniform(2), draws.uniform(1), draws.shares(3), draws.share(), draws.between(2, 3, 2) - 2
        return np.concatenate([normal, *uniform], axis=None)

    assert_independent_uniforms(np.transpose([cells(index) for index in range(3000)]))


def test_the_knobs_of_neighbouring_episodes_are_independent():
    labels = [b"mlp", b"mlp/gain", b"conv/gain", b"classes/size0", b"classes/size1"]
    keys = [key_hash(f"0/{index}/omega0") for index in range(20_001)]
    units = np.array([[unit_draw(label, key) for key in keys] for label in labels])
    assert stats.kstest(units.ravel(), "uniform").pvalue > 1e-3
    np.testing.assert_allclose(np.corrcoef(units[:, 1:], units[:, :-1]), np.eye(10), atol=0.03)


def test_permutations_and_integers_are_uniform():
    draws = Draws("orders", 2, 1)
    orders = Counter(tuple(draws.permutation(4)) for _ in range(6000))
    assert len(orders) == 24 and stats.chisquare([*orders.values()]).pvalue > 1e-3
    counts = np.bincount(draws.below(7, 100, 70).ravel())
    assert len(counts) == 7 and stats.chisquare(counts).pvalue > 1e-3
