"""The causes, mechanisms, aggregations and selectors."""

import random

import numpy as np
import pytest
from scipy import stats
from sklearn.neighbors import NearestNeighbors

from factory.prior.draws import Draws
from factory.prior.scm.aggregation import AGGREGATIONS, aggregate_units
from factory.prior.scm.causes import draw_causes
from factory.prior.scm.conv import Conv
from factory.prior.scm.gp import Gp
from factory.prior.scm.linear import BLOCK
from factory.prior.scm.mlp import Mlp
from factory.prior.scm.readout import Readout
from factory.prior.scm.selectors import NEIGHBOUR, SELECTORS, Graph
from factory.prior.scm.tree import KINDS, Tree
from factory.prior.scm.var import Var
from factory.prior.table import ORDINAL
from tests.prior.helpers import model_for, part


def draws(rows=2000, key="scm"):
    return Draws(key, rows, rows // 2)


def unexplained(inputs, output):
    """The share of the output's variance that no affine function of the inputs explains."""
    design = np.vstack([inputs, np.ones(len(output))]).T
    return (output - design @ np.linalg.lstsq(design, output)[0]).var() / output.var()


def test_normal_draws_are_standard_and_independent():
    values = draws(50_000).normal(5)
    assert stats.kstest(values.ravel(), "norm").pvalue > 0.01
    for moment in (values, values**2):
        np.testing.assert_allclose(np.corrcoef(moment), np.eye(5), atol=0.02)


@pytest.mark.parametrize(("kind", "law"), [("normal", "norm"), ("uniform", "uniform")])
def test_continuous_causes(kind, law):
    assert stats.kstest(draw_causes(model_for(draws(), kind), 4).values.ravel(), law).pvalue > 0.01


@pytest.mark.parametrize(("kind", "share"), [("discrete", 1), ("mixed", 1 / 3)])
def test_discrete_causes_are_typed_and_keep_their_codes(kind, share):
    causes = draw_causes(model_for(draws(200), kind), 300)
    assert ((causes.values % 1 == 0).all(axis=1) == (causes.types == ORDINAL)).all()
    assert (causes.types == ORDINAL).mean() == pytest.approx(share, abs=0.08)


def test_gp_draws_have_the_rbf_covariance_on_support_and_query_rows():
    stream = draws(128)
    x = stream.normal(2).clip(-1.5, 1.5)
    functions = part(Gp, lengthscale=1.3, dimensions=2, points=64)(x, 40_000, stream)
    rbf = np.exp(-np.square(x[:, :, None] - x[:, None]).sum(0) / (2 * 2 * 1.3**2))
    np.testing.assert_allclose(functions.T @ functions / len(functions), rbf, atol=0.05)


def test_no_rows_of_a_gp_draw_stand_apart():
    stream = draws(640)
    functions = part(Gp, lengthscale=0.4, dimensions=4, points=32)(stream.normal(4), 200, stream)
    assert np.square(functions[:, :32]).mean() == pytest.approx(np.square(functions[:, 320:]).mean(), rel=0.4)


def test_var_follows_its_recurrence_up_to_its_order():
    stream = draws()
    drive = stream.normal(3)
    series = part(Var, order=4, memory=0.8).run(drive.copy(), stream)
    squashed = series / (1 + np.abs(series))
    lagged = np.vstack([squashed[:, 4 - lag : -lag] for lag in range(1, 5)])
    feedback = (series - drive)[:, 4:]
    assert max(unexplained(lagged, row) for row in feedback) < 1e-8
    assert max(unexplained(lagged[:3], row) for row in feedback) > 0.1


def test_a_convolution_is_local_and_shares_its_kernel():
    stream = draws()
    x = stream.normal(8)
    out = Conv(kernel=3, stride=2, gain=1, activations={"identity": 1})(x, 4, stream)
    weights = np.linalg.lstsq(np.vstack([x, np.ones(2000)]).T, out.T)[0][:8].T
    assert np.flatnonzero(np.abs(weights[0]) > 1e-4).tolist() == [0, 1, 2]
    np.testing.assert_allclose(weights, [np.roll(weights[0], 2 * step) for step in range(4)], atol=1e-4)


def test_an_mlp_layer_is_an_activated_affine_map_of_a_bounded_number_of_inputs():
    stream = draws()
    x = stream.normal(200)
    out = part(Mlp, gain=0.5, sparsity=1, activations={"tanh": 1})(x, 100, stream)
    weights = np.linalg.lstsq(np.vstack([x, np.ones(2000)]).T, np.arctanh(out.T))[0][:200]
    np.testing.assert_allclose(np.linalg.norm(weights, axis=0), 0.5, atol=1e-3)
    assert (np.abs(weights) > 1e-5).sum(axis=0).max() <= 64


@pytest.mark.parametrize("kind", KINDS)
def test_trees_are_step_functions_of_their_inputs(kind):
    stream = draws()
    x = stream.normal(3)
    x[:, -1] = x[:, 0]
    out = part(Tree, kind=kind, depth=2, trees=2)(x, 4, stream)
    assert all(2 <= len(np.unique(unit)) <= (4 if kind == "decision_tree" else 16) for unit in out)
    assert np.array_equal(out[:, -1], out[:, 0])


@pytest.mark.parametrize(("form", "degree"), [("linear", 1), ("quadratic", 2), ("mlp", None)])
def test_readouts_have_their_degree(form, degree):
    stream = draws()
    x = stream.normal(4)
    y = part(Readout, form=form, sparsity=1)(x, stream)
    fits = [unexplained(terms, y) < 1e-6 for terms in (x, np.vstack([x, *(x * column for column in x)]))]
    assert fits == [degree == 1, degree in (1, 2)]


def test_aggregations():
    edges = draws().normal(2)[:, None]
    a, b = edges[:, 0]
    out = {name: aggregate_units(name, edges, 4, draws())[0] for name in AGGREGATIONS}
    np.testing.assert_allclose(out["mean"], (a + b) / 2, atol=1e-6)
    np.testing.assert_allclose(out["max"], np.maximum(a, b))
    weights = np.linalg.lstsq(edges[:, 0].T, out["softmax"])[0]
    assert weights.sum() == pytest.approx(1) and weights.min() > 0
    assert unexplained([a, b, a * b], out["product"]) < 1e-8 < unexplained([a, b], out["product"])
    assert unexplained([a, b], out["mlp"]) > 0.01


def three_groups():
    """Twelve units in three tight groups, which are also the graph's three triangles."""
    stream = draws(64)
    sample = stream.normal(3).repeat(4, axis=0) + 0.05 * stream.normal(12)
    edges = [(base + a, base + b) for base in (0, 4, 8) for a in range(4) for b in range(a + 1, 4)]
    return Graph(sample, np.arange(12), np.array([*edges, (3, 4), (7, 8)]))


@pytest.mark.parametrize("name", ["kmeans", "farthest", "leiden"])
def test_selectors_spread_their_first_picks(name):
    orders = [SELECTORS[name](three_groups(), 3, draws(key=str(trial))) for trial in range(300)]
    assert all(sorted(order) == list(range(12)) for order in orders)
    # Three random picks span the groups 29% of the time. k-means can settle in a local optimum.
    assert np.mean([len(set(order[:3] // 4)) == 3 for order in orders]) >= (0.6 if name == "kmeans" else 1)


def test_the_entropy_selector_ranks_by_neighbour_distance():
    sample = draws(64).normal(12) ** np.arange(1, 13, dtype=np.float32)[:, None].clip(0, 3)
    distances = (NearestNeighbors(n_neighbors=NEIGHBOUR).fit(unit[:, None]).kneighbors()[0] for unit in sample)
    entropy = [np.log(found[:, -1] + 1e-2).sum() for found in distances]
    order = SELECTORS["entropy"](Graph(sample, np.arange(12), []), 3, draws())
    assert order.tolist() == np.argsort(entropy)[::-1].tolist()


def test_leiden_neither_reads_nor_moves_global_random_state():
    ring = Graph(np.zeros((20, 4), np.float32), np.arange(20), np.array([(n, (n + 1) % 20) for n in range(20)]))
    random.seed(1)
    state, first = random.getstate(), SELECTORS["leiden"](ring, 3, draws())
    assert random.getstate() == state
    random.seed(2)
    assert np.array_equal(first, SELECTORS["leiden"](ring, 3, draws()))


@pytest.mark.parametrize("width", [1, 2, BLOCK, BLOCK + 1])
@pytest.mark.parametrize("inputs", [1, 2, BLOCK + 1])
def test_every_mechanism_gives_any_width_from_any_inputs(inputs, width):
    activations = {"tanh": 1}
    for mechanism in (
        *(part(Tree, kind=kind, depth=2, trees=2) for kind in KINDS),
        part(Mlp, gain=1, sparsity=2, activations=activations),
        Conv(kernel=3, stride=2, gain=1, activations=activations),
        part(Gp, lengthscale=1, dimensions=2, points=8),
        part(Var, order=2, memory=0.5),
    ):
        stream = draws(40)
        out = mechanism(stream.normal(inputs), width, stream)
        assert (out.shape, out.dtype) == ((width, 40), np.float32), mechanism
        assert np.isfinite(out).all()
