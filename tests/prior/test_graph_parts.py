"""The parts of the graph family, each against a plain statement of what it should compute."""

import numpy as np
import pytest
from scipy import special, stats

from factory.prior import polynomials
from factory.prior.draws import Draws
from factory.prior.graph.activations import FIXED, Activations
from factory.prior.graph.converters import CATEGORICAL_MODES, Converter, Converters
from factory.prior.graph.dag import draw_dag
from factory.prior.graph.distances import nearest, powered_distances
from factory.prior.graph.functions import FUNCTIONS
from factory.prior.graph.labels import class_labels, split_classes
from factory.prior.graph.matrices import KINDS, Matrices
from factory.prior.graph.nodes import AGGREGATIONS, Nodes
from factory.prior.graph.sampler import Sampler
from factory.prior.graph.scaling import finish_columns, standardise_units
from factory.prior.omega import Omega
from factory.prior.quality import RejectedError
from factory.recipes import load_recipe

ROWS, SUPPORT = 300, 200
X = np.random.default_rng(0).standard_normal((4, ROWS), np.float32)


def samplers(count, *settings, rows=ROWS):
    omega = Omega(load_recipe("graph", [f"scm.{setting}" for setting in settings]), 0, 0, 0, False)
    return [Sampler(Draws(f"test{key}", rows, SUPPORT), omega.part) for key in range(count)]


def nodes_of(sampler, join="sum"):
    return Nodes(sampler, {"linear": 1}, {join: 1}, {"normal": 1})


def outputs_of(kind, *settings, x=X):
    return [s.part(FUNCTIONS[kind]).apply(x, 3, s) for s in samplers(8, *settings, rows=x.shape[1])]


def unexplained(outputs, terms):
    terms = np.vstack([terms, np.ones(ROWS)]).T.astype(float)
    return np.square(outputs.T - terms @ np.linalg.lstsq(terms, outputs.T)[0]).mean() / outputs.var(axis=1).mean()


def test_polynomials_are_as_accurate_as_they_claim():
    x = np.exp(np.linspace(-8, 3, 200, dtype=np.float32))
    assert np.allclose([polynomials.log2(value) for value in x], np.log2(x), rtol=0, atol=1e-4)
    assert np.allclose([polynomials.exp(-value) for value in x], np.exp(-x), rtol=1e-4, atol=0)
    assert np.allclose([polynomials.cos_of_turns(value) for value in x], np.cos(2 * np.pi * x), rtol=0, atol=1e-4)


@pytest.mark.parametrize("p", [0.5, 1.4, 4])
def test_distances_are_minkowski_and_a_row_gets_its_nearest_centre_or_one_almost_as_near(p):
    centres = X[:, :30].copy()
    exact = (np.abs(X[:, None] - centres[:, :, None]) ** p).sum(axis=0)
    assert np.allclose(powered_distances(X, centres, p), exact, rtol=1e-3, atol=1e-6)
    chosen = nearest(X, centres, p)
    assert (chosen[:30] == np.arange(30)).all() and (chosen == exact.argmin(axis=0)).mean() > 0.93
    assert (exact[chosen, np.arange(ROWS)] ** (1 / p) <= 1.13 * exact.min(axis=0) ** (1 / p)).all()


def test_task_level_draws_have_their_laws_and_never_repeat():
    [sampler] = samplers(1)
    normal, uniform = sampler.normal(2, 10_001), sampler.uniform(2, 10_000)
    assert stats.kstest(normal.ravel(), "norm").pvalue > 0.01 and stats.kstest(uniform.ravel(), "uniform").pvalue > 0.01
    draws = [*normal[:, :10_000], *uniform, sampler.normal(10_000), sampler.uniform(10_000)]
    assert np.abs(np.corrcoef(draws) - np.eye(6)).max() < 0.04
    assert sorted(sampler.distinct(9, 5)) == [0, 1, 2, 3, 4]


def test_a_setting_is_correlated_within_a_graph_and_independent_of_other_settings():
    first, again, other = np.array([[s.share("a"), s.share("a"), s.share("b")] for s in samplers(500)]).T
    assert np.corrcoef(first, again)[0, 1] > 0.5 and abs(np.corrcoef(first, other)[0, 1]) < 0.15
    assert {s.log_integer("c", (2, 5)) for s in samplers(100)} == {2, 3, 4, 5}


@pytest.mark.parametrize(("corrected", "low", "high"), [("false", 0.2, 0.3), ("true", 0.38, 1)])
def test_choices_are_correlated_only_once_corrected(corrected, low, high):
    options = dict.fromkeys("abcd", 1)
    graphs = samplers(600, f"graph_draws.corrected_choices={corrected}")
    assert low < np.mean([s.choose("x", options) == s.choose("x", options) for s in graphs]) < high


def test_weights_are_a_shuffled_power_law_with_a_mean_square_of_one():
    [sampler] = samplers(1, "graph_draws.weight_decay=6", "graph_draws.weight_noise=1e-6")
    weights = sampler.weights(300, 4)
    assert np.allclose(np.square(weights).mean(axis=1), 1, atol=1e-5)
    logs = np.log(-np.sort(-weights))
    decays = (logs[:, :1] - logs[:, 1:]) / np.log([2, 3, 4])
    assert np.ptp(decays, axis=1).max() < 1e-3 and 6 / np.log(5) - 1e-3 < decays.min() <= decays.max() < 6.001
    assert np.bincount(weights.argmax(axis=1)).min() > 50


@pytest.mark.parametrize("kind", KINDS)
def test_matrices_have_rows_of_length_one(kind):
    drawn = np.array([s.part(Matrices).draw(s, 2, 5, 7) for s in samplers(30, f"graph_matrices.kinds={kind}")])
    lengths = np.linalg.norm(drawn, axis=-1)
    assert drawn.shape == (30, 2, 5, 7) and lengths.max() < 1.0001 and np.median(lengths) > 0.999


def test_activations_keep_the_shape_and_some_compare_the_units_of_a_row():
    for activation in FIXED.values():
        assert (activation(X).shape, activation(X).dtype) == (X.shape, np.float32)
    assert (FIXED["rank"](X) == stats.rankdata(X, axis=0) - 1).all() and (FIXED["order"](X) == X.argsort(axis=0)).all()
    assert np.allclose(FIXED["softmax"](X), special.softmax(X, axis=0), atol=1e-6)
    assert np.allclose(FIXED["log_sigmoid"](X), special.log_expit(X), atol=1e-6)
    [sampler] = samplers(1, "graph_activations.of_layers=fixed", "graph_activations.fixed=step")
    steps = sampler.part(Activations).on_layer(X, sampler)[:, :SUPPORT]
    steps = steps[steps.any(axis=1)]  # a unit that is centred on its extreme value has no step
    assert len(steps) >= len(X) - 1
    assert all(len(set(unit)) == 2 for unit in steps) and np.allclose(steps.std(axis=1), 1, atol=0.01)


def test_each_function_has_the_form_of_its_kind():
    pairs = (X[:, None] * X).reshape(-1, ROWS)
    assert all(unexplained(out, X) < 1e-9 for out in outputs_of("linear"))
    for out in (*outputs_of("quadratic"), *outputs_of("product", "graph_product.factors=linear")):
        assert unexplained(out, np.vstack([X, pairs])) < 1e-9 < unexplained(out, X)
    assert {len(set(out[0])) for out in outputs_of("trees", "graph_trees.trees=1", "graph_trees.depth=1")} == {2}
    assert {len(set(out[0])) for out in outputs_of("cells", "graph_cells.cells=7")} == {7}
    assert np.median([unexplained(out, X) for out in outputs_of("mlp", "graph_mlp.layers=3")]) > 0.2
    for out in outputs_of("clusters", "graph_clusters.clusters=2", "graph_clusters.clusters_per_output=0"):
        assert unexplained(out, out[[out.var(axis=1).argmax()]]) < 1e-4  # two memberships that add up to 1
    smooth, rough = (outputs_of("gp", f"graph_gp.tail={tail}", "graph_gp.axis_aligned=1") for tail in (50, 2))
    assert max(unexplained(out, X) for out in smooth) < 0.1 < min(unexplained(out, X) for out in rough)


@pytest.mark.parametrize("kind", FUNCTIONS)
def test_a_long_table_gets_the_same_function_in_every_chunk(kind):
    for out in outputs_of(kind, x=np.tile(X, 9)):
        assert np.allclose(out[:, -ROWS:], out[:, :ROWS], atol=1e-3 * np.abs(out).max())


def test_parents_are_joined_by_one_function_or_by_one_each():
    assert np.allclose(AGGREGATIONS["log_sum_exp"](X, 50 * X[::-1]), np.logaddexp(X, 50 * X[::-1]), atol=1e-5)
    for join, functions, is_linear in (("concatenate", 1, True), ("sum", 2, True), ("max", 2, False)):
        nodes = nodes_of(*samplers(1), join)
        units = nodes.child([X[:2], X[2:]], 3).units
        assert (nodes.drawn.total(), unexplained(units, X) < 1e-9) == (functions, is_linear)


def test_a_dag_knows_the_ancestors_of_its_columns():
    dags = [draw_dag(7, 3, 0, sampler) for sampler in samplers(100)]
    for dag in dags:
        reaches = np.linalg.matrix_power(dag.edges + np.eye(7), 7) > 0
        assert not np.triu(dag.edges).any() and (dag.feeds_target == reaches[dag.target_node]).all()
        assert dag.connected == (reaches[dag.feature_nodes] & reaches[dag.target_node]).any()
    assert 0.5 < np.mean([dag.connected for dag in dags]) < 0.95


@pytest.mark.parametrize("mode", CATEGORICAL_MODES)
def test_children_see_a_categorical_column_as_its_mode_says(mode):
    [sampler], units = samplers(1), X.copy()
    codes = sampler.part(Converters).convert(Converter(mode, 4, 4), units, nodes_of(sampler), has_children=True)
    assert 1 < len(set(codes)) <= 4
    if mode.endswith("units"):
        assert (units == X).all()
    else:
        assert all(np.ptp(units[:, codes == code], axis=1).max() < 1e-5 for code in set(codes))
        assert (units == codes).all() == mode.endswith("code")


def test_a_sharp_softmax_picks_the_largest_unit_and_a_blunt_one_ignores_it():
    for sharpness, low, high in ((100, 0.9, 1), (0.001, 0.15, 0.35)):
        [sampler] = samplers(1, f"graph_columns.sharpness={sharpness}")
        codes = sampler.part(Converters).convert(Converter("softmax_units", 4, 4), X, nodes_of(sampler), False)
        assert low < (codes == standardise_units(X, SUPPORT).argmax(axis=0)).mean() <= high


@pytest.mark.parametrize("corrected", [False, True])
def test_children_see_a_warp_unless_that_is_corrected(corrected):
    [sampler], units = samplers(1, f"graph_columns.corrected_warping={str(corrected).lower()}"), X[:1].copy()
    column = sampler.part(Converters).convert(Converter("warped"), units, nodes_of(sampler), has_children=True)
    assert (column.min(), column.max()) == (0, 1) and (np.diff(column[X[0].argsort()]) >= 0).all()
    assert (units[0] == (X[0] if corrected else column)).all()


@pytest.mark.parametrize(("corrected", "low", "high"), [("false", 9, 9), ("true", 100, 200)])
def test_features_have_many_levels_only_once_corrected(corrected, low, high):
    graphs = samplers(300, f"graph_columns.corrected_levels={corrected}")
    levels = np.array([s.part(Converters).feature_levels(20, s) for s in graphs])
    assert low <= levels.max() <= high and 0.22 < (levels == 0).all(axis=1).mean() < 0.38


def test_columns_are_clipped_by_their_inliers_and_codes_stay_whole():
    x = np.vstack([X[0], np.full(ROWS, 7), X[1] > 0]).astype(np.float32)
    x[0, 0] = 1000
    x[2, :2] = 8, 9
    finish_columns(x, np.array([False, False, True]), SUPPORT, 4.0)
    assert 3.7 < x[0, 0] < 4 and np.isclose(x[0, :SUPPORT].std(ddof=1), 1) and not x[1].any()
    assert set(x[2]) == {0, 1, 3}


def test_an_overflow_rejects_the_draw_only_in_a_support_row():
    x = X.copy()
    x[0, -1], x[1, -1] = np.inf, np.nan
    assert np.isfinite(standardise_units(x, SUPPORT)).all()
    with pytest.raises(RejectedError, match="overflow"):
        standardise_units(x, ROWS)


def test_classes_are_the_levels_of_fitted_rows_and_lie_on_both_sides_of_the_split():
    draws = Draws("test", 12, 10, n_calibration=4)
    labels, n_classes = class_labels(np.array([0, 0, 0, 0, 0, 0, 0, 3, 3, 3, 3, 2]), 5, 2, draws)
    assert n_classes == 2 and labels[-1] == labels[0] != labels[-2]
    order = split_classes(labels, 2, 10, draws)
    assert set(labels[order[:4]]) == set(labels[order[4:]]) == {0, 1} and sorted(order) == list(range(10))
    with pytest.raises(RejectedError, match="rare_class"):
        split_classes(np.eye(12, dtype=np.float32)[0], 2, 10, draws)
