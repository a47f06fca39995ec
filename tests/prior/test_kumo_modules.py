"""Many levels, high cardinality, correlated blocks, coarsening and structured missingness."""

import numpy as np
import pytest
from scipy import stats

from factory.prior.causal_graph import CausalGraph
from factory.prior.realism.coarsening import Coarsening
from factory.prior.realism.correlated_blocks import CorrelatedBlocks
from factory.prior.realism.levels import HighCardinality, ManyLevels
from factory.prior.realism.missingness import Missingness
from factory.prior.realism.structured_missingness import StructuredMissingness
from factory.prior.table import CONTINUOUS, NOMINAL, ORDINAL
from factory.recipes import load_recipe, variant_names
from factory.testing import check_query_rows_are_independent, check_support_ignores_query
from manifests.invariants import violation
from tests.prior.helpers import always, applied, correlation, episodes, normal_table, part, small

MODULES = (ManyLevels, HighCardinality, CorrelatedBlocks, Coarsening, StructuredMissingness)
PATTERNS = list(StructuredMissingness.defaults()["pattern"])
pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def with_levels(table, columns, kind=NOMINAL):
    table.x[columns], table.types[columns] = np.digitize(table.x[columns], [-1, 0, 0.5]), kind
    return table


def distinct(x):
    return np.array([len(np.unique(column)) for column in x])


def structured(pattern, **values):
    knobs = {"rate": 0.2, "share": 0.5, "count": 2, "exceptions": 0, "imputation": "mean"}
    return StructuredMissingness(pattern=pattern, **knobs | values)


def test_they_are_off_in_every_profile_and_every_variant_but_tuned():
    recipes = [*map(load_recipe, set(variant_names()) - {"tuned"}), load_recipe("g1a", ["realism.profile=low"])]
    assert not any(getattr(r.realism, module.name).on for r in recipes if r.realism for module in MODULES)


def test_many_levels_are_log_uniform_in_number_and_each_is_one_interval_of_the_column():
    before, table, _ = applied(ManyLevels(share=1, levels=200, exponent=1), normal_table(300, 1000))
    levels = distinct(table.x)
    assert (table.types == NOMINAL).all() and np.array_equal(levels, distinct(table.x[:, :500]))
    assert levels.min() == 2 and 180 < levels.max() <= 200 and 14 < np.median(levels) < 28
    in_order = np.take_along_axis(table.x, before.x.argsort(axis=1), axis=1)
    assert np.array_equal((np.diff(in_order) != 0).sum(axis=1), levels - 1)
    assert abs(np.mean([correlation(old, new) for old, new in zip(before.x, table.x, strict=True)])) < 0.08


def test_the_exponent_sets_the_levels_frequencies():
    _, table, (column,) = applied(ManyLevels(share=0.1, levels=8, exponent=1.5))
    counts = np.sort(np.unique_counts(table.x[column, : table.n_support]).counts)[::-1]
    np.testing.assert_allclose(counts / counts[0], np.arange(1, len(counts) + 1) ** -1.5, atol=0.005)


def test_high_cardinality_splits_levels_and_never_merges_them():
    table = with_levels(normal_table(rows=2000), [0, 1, 2])
    before, _, columns = applied(HighCardinality(count=6, min_levels=201, exponent=1), table)
    assert len(columns) == 6 and distinct(table.x).min() >= 201 and (table.types == NOMINAL).all()
    for old, new in zip(before.x[:3], table.x[:3], strict=True):
        assert len(set(zip(old, new, strict=True))) == len(set(new))


def test_high_cardinality_fits_its_levels_to_a_short_support():
    _, table, _ = applied(HighCardinality(count=40, min_levels=201, exponent=1), normal_table(40, 200))
    assert 50 <= distinct(table.x).min() < 60 and 90 < distinct(table.x).max() <= 100


def test_columns_correlate_within_their_block_alone():
    before, table, _ = applied(CorrelatedBlocks(share=1, blocks=2, strength=0.5))
    matrix = np.corrcoef(table.x)
    np.testing.assert_allclose(np.sort(matrix), [[0, 0, 0, 0.5, 0.5, 1]] * 6, atol=0.03)
    assert np.array_equal(before.y, table.y)


@pytest.mark.parametrize("kind", [NOMINAL, ORDINAL])
def test_a_categorical_column_joins_its_block_and_keeps_its_counts(kind):
    before, table, _ = applied(
        CorrelatedBlocks(share=1, blocks=1, strength=0.5), with_levels(normal_table(), [0], kind)
    )
    n, codes = table.n_support, table.x[0]
    assert np.array_equal(np.sort(codes[:n]), np.sort(before.x[0, :n])) and set(codes) == {0, 1, 2, 3}
    means = [table.x[1, codes == code].mean() for code in range(4)]
    assert np.ptp(means) > 0.6 and (kind == NOMINAL or means == sorted(means))
    assert (codes == before.x[0]).mean() > 0.45


@pytest.mark.parametrize("bins", ["grid", "quantile"])
def test_coarsening_keeps_order_and_type_with_few_values(bins):
    before, table, _ = applied(Coarsening(share=1, bins=bins, levels=8, step=0.5), normal_table(100, 2000))
    assert set(distinct(table.x)) == set(range(2, 9)) and (table.types == CONTINUOUS).all()
    assert (np.diff(np.take_along_axis(table.x, before.x.argsort(axis=1), axis=1)) >= 0).all()
    if bins == "grid":
        assert (table.x % 0.5 == 0).all()
    else:
        support = table.x[:, :1000]
        assert np.abs(support.mean(axis=1)).max() < 1e-5
        assert all(np.ptp(np.unique_counts(column).counts) <= 2 for column in support)


def test_coarsening_flattens_no_column():
    before, table, columns = applied(Coarsening(share=1, bins="grid", levels=8, step=20))
    assert not len(columns) and np.array_equal(before.x, table.x)


@pytest.mark.parametrize(("pattern", "width"), [("rows", 3), ("block", 2)])
def test_columns_lose_the_same_rows(pattern, width):
    before, table, columns = applied(structured(pattern))
    mask = table.missing[columns]
    assert table.missing.any(axis=1).sum() == width and (mask == mask[0]).all()
    assert mask.mean() == pytest.approx(0.2, abs=0.01) and (table.x == before.x)[~table.missing].all()


def test_categorical_columns_lose_rows_of_their_own():
    _, table, columns = applied(structured("categorical", count=5), with_levels(normal_table(), [1, 4]))
    assert sorted(columns) == [1, 4] and set(table.x[columns].ravel()) == {0, 1, 2, 3}
    assert table.missing[columns].all(axis=0).mean() == pytest.approx(0.2**2, abs=0.005)


def test_one_category_loses_other_columns():
    _, table, columns = applied(structured("category"), with_levels(normal_table(), [3]))
    (level,) = set(table.x[3, table.missing[columns[0]]])
    assert 3 not in columns and (table.missing[columns] == (table.x[3] == level)).all()


def test_one_class_loses_columns_by_one_law_in_support_and_query_and_the_graph_says_so():
    table = normal_table()
    table.y, table.n_classes = np.digitize(table.y, [-0.5, 0.5]).astype(np.float32), 3
    table.graph = CausalGraph(["x", "y"], [], [0] * 6, 1)
    _, _, (column, _) = applied(structured("target", exceptions=0.1), table)
    for mask, y in zip(np.split(table.missing[column], 2), np.split(table.y, 2), strict=True):
        np.testing.assert_allclose(sorted(mask[y == label].mean() for label in range(3)), [0.1, 0.1, 0.9], atol=0.02)
    assert (1, table.graph.columns[column], "structured_missingness") in table.graph.edges


def test_the_tail_of_a_regression_target_is_the_supports():
    table = normal_table()
    table.y[table.n_support :] *= 3
    _, _, (column, _) = applied(structured("target"), table)
    support, query = np.split(table.missing[column], 2)
    assert support.mean() == pytest.approx(0.2, abs=0.001)
    assert query.mean() == pytest.approx(stats.norm.sf(stats.norm.isf(0.2) / 3), abs=0.02)


def test_missingness_takes_its_share_from_the_other_columns():
    _, table, first = applied(structured("block"))
    mask = table.missing[first]
    _, _, second = applied(part(Missingness, share=0.5, imputation="mean"), table)
    assert len(second) == 3 and set(first).isdisjoint(second) and np.array_equal(table.missing[first], mask)


@pytest.mark.parametrize("pattern", PATTERNS)
@pytest.mark.parametrize("variant", ["graph", "g2c"])
def test_all_of_them_together_give_valid_episodes_and_leak_nothing(variant, pattern):
    settings = [setting for module in (*MODULES, Missingness) for setting in always(module)]
    recipe = small(variant, *settings, f"realism.structured_missingness.pattern={pattern}")
    made = episodes(recipe, 12)
    assert not any(map(violation, made))
    for module in MODULES:
        assert any(episode.omega["realism"][module.name]["columns"] for episode in made), module.name
    assert all(parent < child for episode in made for parent, child, _ in episode.omega["causal_graph"]["edges"])
    check_support_ignores_query(recipe, 10)
    check_query_rows_are_independent(recipe, 10)
