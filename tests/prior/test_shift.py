"""Each shift module, against its equation."""

import numpy as np
import pytest

from factory.prior.shift.confounding import Confounding
from factory.prior.shift.covariate import Covariate
from factory.prior.shift.regimes import Regimes
from factory.prior.shift.seasonality import Seasonality
from factory.prior.shift.shortcut import Shortcut
from factory.prior.table import NOMINAL
from tests.prior.helpers import applied, correlation, normal_table


def test_confounding_adds_one_hidden_cause_to_the_score_and_its_columns():
    table = normal_table()
    table.y *= 1000
    before, _, columns = applied(Confounding(share=0.5, strength=0.8), table)
    hidden = table.y - before.score()
    assert hidden[: table.n_support].std() == pytest.approx(0.8, abs=1e-3)
    np.testing.assert_allclose((table.x - before.x)[columns], before.deviation(columns) * hidden, atol=1e-5)
    assert correlation(table.x[columns[0]], table.y) == pytest.approx(0.64 / 1.64, abs=0.02)


def test_seasonality_follows_equation_12():
    before, table, (column,) = applied(Seasonality(share=0.1, amplitude=0.7, cycles=3, phase=0.25))
    wave = 0.7 * np.cos(2 * np.pi * 3 * np.arange(table.rows) / table.rows)
    np.testing.assert_allclose(table.y - before.score(), wave, atol=1e-4)
    assert np.abs(np.fft.rfft(table.x[column] - before.x[column])).argmax() == 3


@pytest.mark.parametrize(
    "module", [Confounding(share=1, strength=1), Seasonality(share=1, amplitude=1, cycles=3, phase=0)]
)
def test_the_score_gains_nothing_that_no_column_can_show(module):
    table = normal_table()
    table.types[:] = NOMINAL
    before, _, columns = applied(module, table)
    assert np.array_equal(table.y, before.y) and not len(columns)


@pytest.mark.parametrize(("flip", "sign"), [(0, 1), (1, -1)])
def test_a_shortcuts_correlation_on_each_side(flip, sign):
    _, table, (column,) = applied(Shortcut(share=0.1, strength=1.2, noise=0.5, retained=0.4, flip=flip))
    support, query = map(correlation, np.split(table.x[column], 2), np.split(table.y, 2))
    assert support == pytest.approx(1.2 / np.hypot(1.2, 0.5), abs=0.02)
    assert query == pytest.approx(sign * 0.48 / np.hypot(0.48, 0.5), abs=0.02)


def test_covariate_shift_is_affine_and_moves_only_continuous_query_cells():
    table = normal_table()
    table.types[0] = NOMINAL
    before, _, columns = applied(Covariate(share=1, scale=2, offset=1.5), table)
    n = table.n_support
    assert sorted(columns) == [1, 2, 3, 4, 5]
    assert np.array_equal(table.x[:, :n], before.x[:, :n]) and np.array_equal(table.x[0], before.x[0])
    assert np.array_equal(table.y, before.y)
    for column in columns:
        a, b = np.polyfit(before.x[column, n:], table.x[column, n:], 1)
        np.testing.assert_allclose(table.x[column, n:], a * before.x[column, n:] + b, atol=1e-4)
        assert 0.5 <= a <= 2 and a != pytest.approx(1) and 0 < abs(b) < 1.55


def drift(blend):
    before, table, (column,) = applied(Regimes(share=0.1, changes=3, blend=blend, width=0.01, scale=1, offset=2))
    return table.x[column] - before.x[column]


def test_abrupt_regimes_are_constant_between_change_points():
    moves = drift("abrupt")
    changes = np.flatnonzero(np.abs(np.diff(moves)) > 1e-4) / len(moves)
    assert len(changes) == 3 and changes.min() > 0.149 and changes.max() < 0.851
    assert moves[0] == 0 and np.abs(moves).max() < 2.05


def test_sigmoid_regimes_reach_the_same_levels_smoothly():
    abrupt, smooth = drift("abrupt"), drift("sigmoid")
    assert np.abs(np.diff(smooth)).max() < 0.02 * np.abs(np.diff(abrupt)).max()
    np.testing.assert_allclose(smooth[[0, -1]], abrupt[[0, -1]], atol=1e-3)
