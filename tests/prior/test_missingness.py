"""Missingness against equations 5 and 6, and the five imputations."""

import numpy as np
import pytest
from scipy import stats
from sklearn.linear_model import LogisticRegression

from factory.prior.realism.missingness import Missingness
from factory.prior.table import COUNT
from manifests.episode import IMPUTATIONS
from tests.prior.helpers import applied, normal_table, part


def missingness(mechanism="mcar", rate=0.25, imputation="mean", share=1, spread=0):
    return part(
        Missingness, share=share, rate=rate, spread=spread, mechanisms={mechanism: 1}, slope=1.5, imputation=imputation
    )


def slopes(before, mask):
    return LogisticRegression(C=1e6).fit(before.z(np.arange(before.width)).T, mask).coef_[0]


@pytest.mark.parametrize("rate", [0.02, 0.25, 0.7])
@pytest.mark.parametrize("mechanism", ["mcar", "mar", "mnar"])
def test_the_support_is_missing_at_the_target_rate_even_in_skewed_columns(mechanism, rate):
    table = normal_table()
    table.x[:] = np.exp(table.x)
    before, _, _ = applied(missingness(mechanism, rate), table)
    assert table.missing[:, : table.n_support].mean() == pytest.approx(rate, abs=0.002 + 0.01 * rate)
    assert (table.x == before.x)[~table.missing].all()


@pytest.mark.parametrize("mechanism", ["mcar", "mar", "mnar"])
def test_each_column_has_its_own_rate_about_the_tasks(mechanism):
    _, table, _ = applied(missingness(mechanism, 0.2, spread=1), normal_table(300, 4000))
    rates = table.missing.mean(axis=1)
    assert rates.mean() == pytest.approx(0.2, abs=0.02)
    assert stats.kstest(np.log(rates * np.sinh(1) / 0.2), stats.uniform(-1, 2).cdf).pvalue > 0.01


def test_mcar_depends_on_nothing():
    before, table, _ = applied(missingness("mcar"))
    assert np.abs(slopes(before, table.missing[0])).max() < 0.06


def test_mar_depends_on_one_other_column():
    before, table, _ = applied(missingness("mar"))
    for column, mask in enumerate(table.missing):
        found = slopes(before, mask)
        assert found.argmax() != column
        np.testing.assert_allclose(np.sort(found), [0, 0, 0, 0, 0, 1.5], atol=0.1)


@pytest.mark.parametrize("sign", [1, -1])
def test_mnar_hides_the_columns_own_long_tail(sign):
    table = normal_table()
    table.x[:] = sign * np.exp(0.3 * table.x)
    before, _, _ = applied(missingness("mnar"), table)
    np.testing.assert_allclose(slopes(before, table.missing[0]), [1.5 * sign, 0, 0, 0, 0, 0], atol=0.1)


@pytest.mark.parametrize("method", IMPUTATIONS[1:])
def test_imputation_reads_only_the_observed_support(method):
    table = normal_table()
    table.x[:] = np.exp(0.5 * table.x)
    table.x[:, table.n_support :] += 1
    before, _, (column,) = applied(missingness("mnar", imputation=method, share=0.1), table)
    mask = table.missing[column]
    observed, filled = before.x[column, : table.n_support][~mask[: table.n_support]], table.x[column, mask]
    assert IMPUTATIONS[table.imputation[column]] == method
    if method == "sample":
        assert np.isin(filled, observed).all() and stats.ks_2samp(filled, observed).statistic < 0.03
    elif method == "gaussian":
        assert stats.kstest(filled, stats.norm(observed.mean(), observed.std()).cdf).statistic < 0.03
    else:
        expected = {"mean": observed.mean(), "median": np.median(observed), "constant": 0}[method]
        np.testing.assert_allclose(filled, expected, atol=1e-3)


@pytest.mark.parametrize(("asked", "used"), [("mean", "median"), ("gaussian", "sample")])
def test_a_discrete_column_is_filled_with_its_own_values(asked, used):
    table = normal_table()
    table.x[:], table.types[:] = np.abs(3 * table.x).round(), COUNT
    applied(missingness(imputation=asked), table)
    assert (table.x % 1 == 0).all()
    assert {IMPUTATIONS[code] for code in table.imputation} == {used}
