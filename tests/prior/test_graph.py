"""The graph family as a whole, and with the rest of the prior."""

import numpy as np
import pytest

from factory.errors import FactoryError
from factory.prior.graph.functions import FUNCTIONS
from factory.prior.pipeline import generate
from factory.recipes import load_recipe
from factory.testing import check_leakage, recipe_of_part
from manifests.invariants import violation
from tests.prior.helpers import episodes, small

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

CORRECTED = [
    f"scm.{key}=true"
    for key in ("graph_draws.corrected_choices", "graph_columns.corrected_levels", "graph_columns.corrected_warping")
]


@pytest.fixture(scope="module")
def made():
    return episodes(small("graph"), 150)


def test_omega_holds_the_knobs_and_what_was_drawn(made):
    for episode in made:
        scm, truth = episode.omega["scm"], episode.omega["causal_graph"]
        assert scm["graph"]["nodes"] == [2, 32] and len(truth["nodes"]) <= scm["drawn"]["nodes"] <= 32
        assert all(parent < child and mechanism.startswith("graph_") for parent, child, mechanism in truth["edges"])
    assert {kind for episode in made for kind in episode.omega["scm"]["drawn"]["functions"]} == set(FUNCTIONS)


def shares_an_ancestor(episode):
    truth = episode.omega["causal_graph"]
    of_target, of_features = {truth["target"]}, set(truth["columns"])
    for parent, child, _ in reversed(truth["edges"]):
        for ancestors in (of_target, of_features):
            if child in ancestors:
                ancestors.add(parent)
    return bool(of_target & of_features)


def test_the_graph_filter_ties_the_target_to_a_feature():
    for connected in (True, False):
        recipe = small("graph", "quality.reject_unlearnable=false", f"scm.graph.connected={str(connected).lower()}")
        assert all(map(shares_an_ancestor, episodes(recipe, 40))) == connected


def test_columns_have_their_true_types_and_a_constant_one_is_zeros(made):
    columns = [pair for episode in made for pair in zip(episode.column_types, episode.x.T, strict=True)]
    nominal = [values for kind, values in columns if kind == "nominal"]
    assert 0.25 < len(nominal) / len(columns) < 0.5 and set(range(5)) < set(np.concatenate(nominal)) <= set(range(9))
    assert 0 < np.mean([not values.any() for _, values in columns]) < 0.1
    assert not any(episode.omega["refilled"] for episode in made)


def test_every_number_of_classes_is_asked_for_equally_often():
    recipe = small(
        "g1a", "scm.family=mlp", "shape.task=classification", "shape.classes=2:4", "target.equal_counts=true"
    )
    assert np.bincount([episode.n_classes for episode in episodes(recipe, 240)])[2:].min() > 60


@pytest.mark.parametrize("function", FUNCTIONS.values(), ids=FUNCTIONS)
def test_a_node_function_is_an_edge_of_the_hybrid_too(function):
    recipe = recipe_of_part(function)
    check_leakage(recipe, 6)
    assert not any(map(violation, episodes(recipe, 10)))
    assert load_recipe("g1b").scm.hybrid.edges[function.name] == 0


@pytest.mark.parametrize(
    "settings",
    [CORRECTED, ["realism.profile=hard", "shift.profile=hard", "scm.family.hybrid=1", "quality.reject_trivial=true"]],
    ids=["corrected", "mixed, with realism and shift"],
)
def test_other_uses_are_valid_and_leak_nothing(settings):
    recipe = small("graph", *settings)
    check_leakage(recipe, 12)
    assert not any(map(violation, episodes(recipe, 30)))


@pytest.mark.parametrize("shape", [("rows=14", "features=1", "support=0.75"), ("rows=40", "support=0.99")], ids=str)
def test_tiny_tables_stay_far_from_the_limit_on_draws(shape):
    recipe = small("graph", *(f"shape.{setting}" for setting in shape))
    assert np.mean([len(generate(recipe, 0, index)[1]) for index in range(20)]) < 25


def test_a_graph_too_large_for_memory_is_refused():
    with pytest.raises(FactoryError, match="hidden units"):
        load_recipe("graph", ["shape.rows=200000"])
