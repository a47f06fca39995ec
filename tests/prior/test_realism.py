"""Each realism module, against its equation."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit, logit

from factory.prior.realism.bounded import Bounded
from factory.prior.realism.censoring import Censoring
from factory.prior.realism.combinations import Combinations
from factory.prior.realism.counts import Counts
from factory.prior.realism.duplicates import Duplicates
from factory.prior.realism.floors import Floors
from factory.prior.realism.heavy_tails import HeavyTails
from factory.prior.realism.heteroscedastic import Heteroscedastic
from factory.prior.realism.interactions import Interactions
from factory.prior.realism.kumaraswamy import Kumaraswamy
from factory.prior.realism.label_noise import LabelNoise
from factory.prior.realism.nominal import Nominal
from factory.prior.realism.ordinal import Ordinal
from factory.prior.realism.outliers import Outliers
from factory.prior.realism.projections import Projections
from factory.prior.realism.rescale import Rescale
from factory.prior.realism.subgroups import Subgroups
from factory.prior.realism.target_bounds import TargetBounds
from factory.prior.realism.target_mixture import TargetMixture
from factory.prior.realism.target_noise import TargetNoise
from factory.prior.realism.target_skew import TargetSkew
from factory.prior.realism.volatility import Volatility
from factory.prior.table import BOUNDED, COUNT, NOMINAL, ORDINAL
from factory.prior.target import Classes
from tests.prior.helpers import applied, correlation, draws_for, normal_table, part


def skewed_table():
    table = normal_table()
    table.x[:] = np.exp(0.5 * table.x)
    return table


def never_falls(before, after):
    return (np.diff(after[before.argsort()]) >= -1e-5).all()


@pytest.mark.parametrize(("name", "law"), [("quantile", "uniform"), ("rank_gaussian", "norm")])
def test_quantile_maps_give_their_law(name, law):
    before, table, _ = applied(part(Rescale, share=1, map=name), skewed_table())
    assert stats.kstest(table.x[0], law).statistic < 0.03
    assert never_falls(before.x[0], table.x[0])


@pytest.mark.parametrize("name", ["power", "log"])
def test_power_and_log_maps_reduce_skew(name):
    before, table, _ = applied(part(Rescale, share=1, map=name), skewed_table())
    assert abs(stats.skew(table.x[0])) < 0.4 * stats.skew(before.x[0])
    assert never_falls(before.x[0], table.x[0])


def test_standardising_uses_the_supports_moments():
    table = normal_table()
    table.x[:, table.n_support :] += 1
    table.x *= 3
    applied(part(Rescale, share=1, map="standard"), table)
    support, query = np.split(table.x[0], 2)
    assert (support.mean(), support.std(), query.mean()) == pytest.approx((0, 1, 1), abs=0.05)


def test_an_interaction_is_the_product_of_two_columns():
    before, table, (column,) = applied(Interactions(share=0.1, degree=2))
    assert max(correlation(table.x[column], a * b) for a in before.x for b in before.x) > 0.999


def test_a_projection_is_the_supports_first_component():
    table = normal_table()
    table.x[:4] += 2 * table.y
    table.x[:, table.n_support :] = normal_table(seed=1).x[:, table.n_support :]
    before, _, (column,) = applied(Projections(share=0.1, sources=4), table)
    assert correlation(table.x[column], before.x[:4].sum(0)) > 0.999


def test_a_duplicate_is_a_column_plus_noise():
    before, table, (column,) = applied(Duplicates(share=0.1, noise=0.3))
    assert min((table.x[column] - source).std() for source in before.x) == pytest.approx(0.3, abs=0.01)


def test_a_combination_is_linear_in_that_many_columns():
    before, table, (column,) = applied(Combinations(share=0.1, terms=3))
    design = np.vstack([before.x, np.ones(table.rows)]).T
    weights, residual, *_ = np.linalg.lstsq(design, table.x[column])
    assert (np.abs(weights[:-1]) > 1e-4).sum() == 3
    assert residual < 1e-4


def test_heteroscedastic_noise_follows_equation_4():
    before, table, _ = applied(Heteroscedastic(share=1, sigma=0.2, alpha=0.7))
    z = before.z(np.arange(6))
    epsilon = (table.x - z) / (0.2 * np.exp(0.7 * np.abs(z)))
    assert stats.kstest(epsilon.ravel(), "norm").statistic < 0.01


def test_kumaraswamy_is_its_cdf_on_the_supports_range():
    before, table, _ = applied(Kumaraswamy(share=1, a=2, b=3))
    support = before.x[0, : table.n_support]
    unit = ((before.x[0] - support.min()) / np.ptp(support)).clip(0, 1)
    np.testing.assert_allclose(table.x[0], 1 - (1 - unit**2) ** 3, atol=1e-5)


@pytest.mark.parametrize(("tail", "law"), [("student", stats.t(3)), ("pareto", stats.pareto(3))])
def test_heavy_tails_have_their_law_and_keep_the_order(tail, law):
    before, table, _ = applied(HeavyTails(share=1, tail=tail, index=3))
    levels = [0.1, 0.75, 0.9, 0.99, 0.999]
    np.testing.assert_allclose(np.quantile(table.x, levels), law.ppf(levels), rtol=0.1)
    assert never_falls(before.x[0], table.x[0])


def test_bounded_columns_are_sigmoids():
    before, table, _ = applied(Bounded(share=1, slope=1.5, offset=0))
    np.testing.assert_allclose(table.x, expit(1.5 * before.z(np.arange(6))), atol=1e-5)
    assert (table.types == BOUNDED).all()


@pytest.mark.parametrize(("law", "variance"), [("poisson", 5), ("negative_binomial", 5 + 25 / 4)])
def test_counts_have_their_mean_and_variance(law, variance):
    _, table, _ = applied(part(Counts, share=1, law=law, rate=5, slope=0, size=4))
    assert (table.x.mean(), table.x.var()) == pytest.approx((5, variance), rel=0.02)
    assert (table.x % 1 == 0).all() and (table.types == COUNT).all()


@pytest.mark.parametrize("cap", [60, 700])
def test_a_counts_mean_stops_at_its_cap(cap):
    before, table, _ = applied(part(Counts, share=1, law="poisson", rate=50, slope=3, max_mean=cap))
    capped = table.x[before.x > 1]
    assert (capped.mean(), capped.var()) == pytest.approx((cap, cap), rel=0.04)


def test_a_counts_mean_follows_its_column():
    before, table, _ = applied(part(Counts, share=1, law="poisson", rate=3, slope=0.6, size=4))
    assert (table.x / np.exp(0.6 * before.x)).mean() == pytest.approx(3, rel=0.02)


@pytest.mark.parametrize("bins", ["uniform", "quantile"])
def test_ordinal_levels_keep_the_order(bins):
    before, table, _ = applied(Ordinal(share=1, bins=bins, levels=6))
    for source, levels in zip(before.x, table.x, strict=True):
        assert never_falls(source, levels)
        assert 1 <= levels.max() <= 5 and np.unique(levels).tolist() == list(range(int(levels.max()) + 1))
    assert (table.types == ORDINAL).all()


@pytest.mark.parametrize(("codes", "exponent"), [("zipf", 1.5), ("shuffled", 0)])
def test_nominal_codes_have_their_frequencies_and_no_order(codes, exponent):
    before, table, _ = applied(Nominal(share=1, codes=codes, levels=12, exponent=1.5))
    for column in table.x:
        shares = np.bincount(column[: table.n_support].astype(int)) / table.n_support
        expected = np.arange(1.0, len(shares) + 1) ** -exponent
        np.testing.assert_allclose(shares, expected / expected.sum(), atol=0.002)
    assert not all(map(never_falls, before.x, table.x))
    assert (table.types == NOMINAL).all()


def test_floors_zero_up_to_that_share_and_keep_the_order():
    before, table, _ = applied(Floors(share=1, rate=0.6))
    zeros = (table.x[:, : table.n_support] == 0).mean(axis=1)
    assert table.x.min() == 0 and 0.3 < zeros.max() <= 0.6
    assert all(map(never_falls, before.x, table.x))


def test_outliers_are_as_rare_and_as_far_as_asked():
    before, table, _ = applied(Outliers(share=1, rate=0.01, size=20))
    jumps = (table.x - before.x)[table.x != before.x]
    assert len(jumps) / table.x.size == pytest.approx(0.01, rel=0.1)
    assert 9.5 < np.abs(jumps).min() < np.abs(jumps).max() < 20.5
    assert (jumps > 0).mean() == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize("effect", ["intercept", "projection", "interaction"])
def test_subgroups_move_the_score(effect):
    before, table, columns = applied(part(Subgroups, groups=3, imbalance=0.5, effect=effect, strength=1))
    group, change = table.x[columns[0]], table.y - before.score()
    np.testing.assert_allclose(np.bincount(group.astype(int)) / table.rows, np.array([4, 2, 1]) / 7, atol=0.01)
    assert change.std() > 0.05
    for member in (group == code for code in range(3)):
        if effect == "interaction":
            assert max(abs(correlation(change[member], column[member])) for column in before.x) > 0.999
        else:
            assert change[member].std() < 1e-5
        assert all((table.x[column] - before.x[column])[member].std() < 1e-5 for column in columns[1:])
    assert len(columns) == (4 if effect == "projection" else 1)


def test_volatility_clusters_and_jumps():
    calm = {"share": 0.2, "scale": 0.5, "reaction": 0.15, "persistence": 0.9, "jump_size": 9}
    before, table, (column,) = applied(Volatility(**calm, jump_rate=0))
    _, jumpy, _ = applied(Volatility(**calm, jump_rate=0.02))
    for shocks in (table.y - before.score(), table.x[column] - before.x[column]):
        assert shocks.std() == pytest.approx(0.5, rel=0.05)
        assert correlation(shocks[1:] ** 2, shocks[:-1] ** 2) > 0.1
        assert abs(correlation(shocks[1:], shocks[:-1])) < 0.03
    assert (jumpy.y != table.y).mean() == pytest.approx(0.02, rel=0.15)


def labelled(shares, permuted=False):
    table = normal_table()
    score = table.y
    Classes(shares, permuted).label(table, draws_for(table))
    return score, table


def test_classes_are_support_quantiles_of_the_score():
    score, table = labelled([0.1, 0.6, 0.3])
    np.testing.assert_allclose(np.bincount(table.y[: table.n_support].astype(int)), [1000, 6000, 3000], atol=1)
    assert never_falls(score, table.y)


def test_permuted_classes_are_the_same_classes_renamed():
    (score, plain), (_, permuted) = labelled([0.1] * 10), labelled([0.1] * 10, permuted=True)
    assert len(set(zip(plain.y, permuted.y, strict=True))) == 10
    assert not never_falls(score, permuted.y)


def test_label_noise_moves_that_share_evenly_to_other_classes():
    before, table, _ = applied(LabelNoise(rate=0.2), labelled([0.25] * 4)[1])
    steps = np.bincount(((table.y - before.y) % 4).astype(int)) / table.rows
    np.testing.assert_allclose(steps, [0.8, *[0.2 / 3] * 3], atol=0.01)


@pytest.mark.parametrize(("left", "rate"), [(0, 0.5), (1, -0.5)])
def test_target_skew(left, rate):
    before, table, _ = applied(TargetSkew(strength=0.5, left=left))
    np.testing.assert_allclose(table.y, np.expm1(rate * before.score()) / rate, rtol=1e-4)


def test_target_noise_is_student_t():
    before, table, _ = applied(TargetNoise(scale=0.3, index=4))
    assert stats.kstest((table.y - before.score()) / 0.3, stats.t(4).cdf).statistic < 0.02


def test_a_feature_sets_the_odds_of_a_target_mixtures_modes():
    before, table, _ = applied(TargetMixture(separation=3, slope=2))
    offsets = table.y - before.score()
    np.testing.assert_allclose(np.abs(offsets), 1.5, atol=1e-5)
    gate = max(before.x, key=lambda column: correlation(column, offsets))
    assert logit((offsets > 0)[np.abs(gate - 1) < 0.15].mean()) == pytest.approx(2, abs=0.3)


def test_target_bounds():
    before, table, _ = applied(TargetBounds(slope=2))
    np.testing.assert_allclose(table.y, expit(2 * before.score()), atol=1e-5)


@pytest.mark.parametrize("spread", [0, 0.7])
def test_censoring_lowers_that_share_of_the_support(spread):
    before, table, _ = applied(Censoring(rate=0.3, spread=spread))
    censored = table.y < before.score() - 1e-6
    assert censored[: table.n_support].mean() == pytest.approx(0.3, abs=0.001)
    assert (table.y <= before.score()).all()
    assert (np.ptp(table.y[censored]) == 0) == (spread == 0)
