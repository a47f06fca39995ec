"""The hybrid's graphs, their compiled evaluation and their ground truth; and the caps."""

import numpy as np
import pytest
from scipy import stats

from benchmarks.caps import CAPS, graph_figures
from factory.prior.draws import Draws
from factory.prior.scm import hybrid
from factory.prior.scm.dag import draw_dag
from factory.prior.scm.scalar_graph import ScalarGraph, grid, interpolate
from factory.recipes import load_recipe
from tests.prior.helpers import correlation, episodes, model_for, small


def random_dag(draws, mechanisms, roots=5, effects=60):
    return draw_dag(roots, effects, 4, mechanisms, {"mean": 1, "softmax": 1, "product": 1}, draws)


def test_graphs_are_large_sparse_and_mostly_hidden():
    made = episodes(load_recipe("g1b", ["shape.rows=60", "shape.block=1"]), 100)
    nodes, _, observed, by_the_target = np.array(list(map(graph_figures, made))).T
    assert np.median(nodes) > 60 and np.median(by_the_target) < 0.25
    assert observed.min() > 1 / 6.5 and observed.max() <= 1 / 2
    assert all(len(set(e.omega["causal_graph"]["columns"])) == e.x.shape[1] for e in made)


def test_parents_are_distinct_and_uniform_over_earlier_nodes():
    dag = random_dag(Draws("dag", 10, 5), {"mlp": 3, "gp": 1}, 1, 4000)
    parents, children = dag.edges
    assert (parents < children).all() and len(np.unique(dag.edges, axis=1).T) == len(parents)
    assert stats.kstest((parents + 0.5) / children, "uniform").pvalue > 0.01
    np.testing.assert_allclose(np.bincount(np.bincount(children)[1:]) / 4000, [0, *[0.25] * 4], atol=0.03)
    assert dag.mechanisms.mean() == pytest.approx(0.25, abs=0.02)


def test_a_curve_is_read_closely_between_its_knots_and_is_level_past_them():
    z = np.array([*np.linspace(-3, 3, 500), -50, 50], np.float32)
    out = np.empty_like(z)
    interpolate(np.tanh(grid(128)), z, out)
    np.testing.assert_allclose(out, np.tanh(z), atol=3e-3)


@pytest.mark.parametrize("mechanism", ["mlp", "conv", "tree", "gp", "var"])
def test_a_nodes_noise_reaches_its_descendants_alone_and_unread_nodes_can_be_left_out(mechanism):
    draws = Draws("gp", 200, 100)
    dag = random_dag(draws, {mechanism: 1})
    graph, effects = ScalarGraph(dag, 128, 8, model_for(draws)), np.arange(5, 65)
    causes, noise = draws.normal(5), draws.normal(60)
    values = graph.evaluate(causes, effects, noise.copy(), 100)
    needed = dag.ancestors(np.array([50, 60]))[5:]
    assert not needed.all()
    assert np.array_equal(graph.evaluate(causes, effects[needed], noise[needed], 100), values[needed])
    noise[2] = 30 * draws.normal(1)
    moved = (graph.evaluate(causes, effects, noise, 100) != values).any(axis=1)
    descends = np.array([dag.ancestors(np.array([node]))[7] for node in effects])
    assert np.array_equal(moved, descends) and moved.sum() > 3


@pytest.mark.parametrize("effects", [0, 4])
def test_the_recorded_graph_tells_which_columns_are_related(effects):
    """With linear edges and one parent each, two columns are correlated only if they share a root."""
    keys = ["edges=mlp", "parents=1", f"effects={effects}", "roots=3"]
    settings = ["scm.mlp.activations=identity", "scm.noise=0.01", "shape.rows=2000", "shape.task=regression"]
    for episode in episodes(small("g1b", *settings, *(f"scm.hybrid.{key}" for key in keys)), 8):
        graph = episode.omega["causal_graph"]
        root = list(range(len(graph["nodes"])))
        for parent, child, _ in graph["edges"]:
            root[child] = root[parent]
        roots = np.array(root)[[*graph["columns"], graph["target"]]]
        strength, same = np.abs(np.corrcoef([*episode.x.T, episode.y])), roots == roots[:, None]
        assert strength[~same].max(initial=0) < 0.12
        assert effects or strength[same].min() > 0.6


def test_the_compiled_pass_draws_the_same_tasks_as_a_call_per_edge(monkeypatch):
    def strongest_correlations():
        made = episodes(small("g1b", "shape.task=regression", "shape.features=4", "scm.tree.kind=sampled"), 200)
        return [max(abs(correlation(column, episode.y)) for column in episode.x.T) for episode in made]

    compiled = strongest_correlations()
    monkeypatch.setattr(hybrid, "COMPILED_MECHANISMS", frozenset())
    by_edge = strongest_correlations()
    assert compiled != by_edge and stats.ks_2samp(compiled, by_edge).pvalue > 0.01


@pytest.mark.parametrize("key", CAPS)
def test_each_cap_is_recorded_and_changes_episodes(key):
    *values, settings = CAPS[key]
    shape = ["shape.features=40", "shape.rows=200", "shape.support=0.8"]
    low, high = (episodes(small("g1a", *shape, *settings, f"{key}={value}"), 3) for value in values)
    group, name, knob = key.split(".")
    assert [made[0].omega[group][name][knob] for made in (low, high)] == values
    assert any(not np.array_equal(a.x, b.x) or not np.array_equal(a.y, b.y) for a, b in zip(low, high, strict=True))
