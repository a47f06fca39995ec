"""Looking at episodes without a build, and at the truth behind them."""

from dataclasses import replace
from xml.etree import ElementTree

import igraph
import numpy as np
import pytest

import factory
from factory.build import build_release
from factory.errors import FactoryError
from factory.recipes import load_recipe
from loaders import NumpyLoader
from manifests import ReleaseError, open_release
from manifests.invariants import content_digest
from tests.prior.helpers import EVERY_MODULE, FAMILIES, episodes, small

SETTINGS = ["shape.rows=40:60", "shape.features=3:9", "shape.block=4"]


def facts(some):
    return [(episode.index, content_digest(episode), episode.omega) for episode in some]


def test_episodes_are_lazy_equal_a_builds_and_write_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lazy = factory.episodes("g2b", 10**12, 3, SETTINGS, workers=1)
    assert repr(lazy) == "<1,000,000,000,000 episodes of g2b, seed 3, made as they are read>"
    assert lazy[-1].index == 10**12 - 1
    made, stepped = facts(lazy[:100]), facts(lazy[90:10:-7])
    batches = [batch.index.tolist() for batch in NumpyLoader(lazy[8:16], shuffle=False)]
    assert not list(tmp_path.iterdir()) and batches == [[8, 9, 10, 11], [12, 13, 14, 15]]
    built = facts(open_release(build_release(load_recipe("g2b", SETTINGS), 100, seed=3, workers=1).uri))
    assert (made, stepped) == (built, built[90:10:-7])
    with pytest.raises(IndexError):
        lazy[10**12]
    with pytest.raises(FactoryError, match="n must be a whole number"):
        factory.episodes("g2b", None)


def test_an_episode_has_a_short_repr_and_a_data_frame():
    [episode] = episodes(small("g1a", "realism.missingness={on=true, p=1, rate=0.3}", "shape.task=classification"), 1)
    (rows, features), n = episode.x.shape, episode.n_support
    assert repr(episode).startswith(f"<Episode 0: {rows} × {features}, {n} support, {episode.n_classes} classes, ")
    assert len(repr(episode)) < 80
    frame = episode.to_pandas()
    assert list(frame) == [*(f"x{column}" for column in range(features)), "y"]
    assert np.array_equal(frame.isna().to_numpy()[:, :-1], episode.missing)
    assert np.array_equal(frame.loc["query"].y, episode.y[n:]) and len(frame.loc["support"]) == n
    assert np.array_equal(episode.to_pandas(imputed=True).drop(columns="y"), episode.x)


@pytest.mark.parametrize("family", FAMILIES)
def test_the_ground_truth_is_a_dag_that_places_every_column_and_the_target(family):
    for episode in episodes(small("g1a", f"scm.family={family}", *EVERY_MODULE), 8):
        truth = episode.ground_truth()
        assert len(truth.column_nodes) == episode.x.shape[1]
        assert {*truth.column_nodes, truth.target_node} <= set(range(len(truth.nodes)))
        assert all(0 <= parent < child < len(truth.nodes) for parent, child, _ in truth.edges)
        assert ElementTree.fromstring(truth.to_svg()).tag.endswith("svg")
        for column in episode.omega["shift"]["shortcut"]["columns"]:
            node = truth.column_nodes[column]
            if column in episode.omega["realism"]["structured_missingness"]["columns"]:
                node = next(edge.parent for edge in truth.edges if edge[1:] == (node, "identity"))
            assert truth.parents(node) == [truth.target_node]


def test_columns_that_share_no_ancestor_with_the_target_are_independent_of_it():
    # Without `var`: two independent time series can be correlated over one run of rows.
    hybrid = "scm.hybrid.roots=6", "scm.hybrid.parents=1", "scm.hybrid.edges.var=0"
    recipe = small("g1b", "shape.task=regression", "shape.rows=2000", *hybrid)
    related, unrelated = [], []
    for episode in episodes(recipe, 30):
        truth = episode.ground_truth()
        graph = igraph.Graph(len(truth.nodes), [edge[:2] for edge in truth.edges], directed=True)
        ancestors = set(graph.subcomponent(truth.target_node, "in"))
        for values, node in zip(episode.x.T, truth.column_nodes, strict=True):
            side = related if ancestors & set(graph.subcomponent(node, "in")) else unrelated
            side.append(abs(np.corrcoef(values, episode.y)[0, 1]))
    assert len(unrelated) > 20 and max(unrelated) < 0.12 < np.mean(related)


def test_an_engineered_column_hangs_from_the_node_of_its_source():
    recipe = small("g1b", "realism.duplicates={on=true, p=1, noise=0.001}", "shape.features=9")
    for episode in episodes(recipe, 10):
        truth, [copy] = episode.ground_truth(), episode.omega["realism"]["duplicates"]["columns"]
        sources = [c for c in range(9) if c != copy and np.corrcoef(episode.x[:, c], episode.x[:, copy])[0, 1] > 0.999]
        assert truth.parents(truth.column_nodes[copy])[0] in [truth.column_nodes[source] for source in sources]


def test_names_in_a_picture_stay_text_and_an_episode_without_a_graph_says_so(tmp_path):
    [episode] = episodes(small("g1a"), 1)
    truth = episode.ground_truth()
    replace(truth, nodes=("<script>",) * len(truth.nodes)).to_svg(tmp_path / "truth.svg")
    assert "0: <script>" in "".join(ElementTree.parse(tmp_path / "truth.svg").getroot().itertext())
    with pytest.raises(ReleaseError, match="episode 0 has no causal graph"):
        replace(episode, omega_json="{}").ground_truth()
