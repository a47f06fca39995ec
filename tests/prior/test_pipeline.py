"""Whole episodes: their invariants, their ω, and quality control."""

import random
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.metrics import roc_auc_score

from factory.errors import FactoryError
from factory.prior.generators.oprior import Scm
from factory.prior.omega import Omega
from factory.prior.pipeline import generate
from factory.recipes import load_recipe
from tests.prior.helpers import (
    EVERY_MODULE,
    FAMILIES,
    MODULES,
    OWN_VARIANTS,
    always,
    correlation,
    episodes,
    key_of,
    small,
)

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def check_invariants(episode, recipe, seed):
    shape, n = recipe.shape.of_episode(seed, episode.index), episode.n_support
    assert (*episode.x.shape, n, episode.n_classes == 0) == shape
    assert episode.x.dtype == np.float32 and np.isfinite(episode.x).all() and np.isfinite(episode.y).all()
    assert max(np.abs(episode.x).max(), np.abs(episode.y).max()) <= recipe.quality.max_magnitude
    assert (np.ptp(episode.x[:n], axis=0) > 0).all() or not recipe.quality.refill
    if episode.n_classes:
        assert set(episode.y[:n]) == set(episode.y) == set(range(episode.n_classes))
        assert recipe.shape.classes[0] <= episode.n_classes <= recipe.shape.classes[1]
    for values, mask, kind, imputation in zip(
        episode.x.T, episode.missing.T, episode.column_types, episode.imputation, strict=True
    ):
        assert imputation != "none" or not mask.any()
        if kind == "bounded":
            assert ((values >= 0) & (values <= 1)).all()
        elif kind != "continuous":
            assert ((values >= 0) & (values % 1 == 0)).all()


@given(
    family=st.sampled_from(list(FAMILIES)),
    rows=st.integers(5, 90),
    features=st.sampled_from([1, 2, 3, 4, 7, 70, 140]),
    support=st.sampled_from([0.8, 0.99]),
    classes=st.integers(2, 40),
    everything=st.booleans(),
    seed=st.integers(0, 2**63 - 1),
)
def test_any_admitted_shape_gives_valid_episodes(family, rows, features, support, classes, everything, seed):
    shape = [f"rows={rows}", f"features={features}", f"support={support}", f"classes={min(classes, rows * 3 // 4)}"]
    recipe = small("g4", f"scm.family={family}", *(f"shape.{s}" for s in shape), *EVERY_MODULE * everything)
    for episode in episodes(recipe, 6, seed):
        check_invariants(episode, recipe, seed)


@pytest.mark.parametrize("variant", OWN_VARIANTS)
def test_each_variant_gives_valid_distinct_episodes_and_rejects_few(variant):
    recipe = small(variant)
    made = episodes(recipe, 300)
    for episode in made:
        check_invariants(episode, recipe, 0)
    assert len({episode.x[:4].tobytes() for episode in made}) == len(made)
    rejected = sum(episode.attempt for episode in made)
    assert rejected / (rejected + len(made)) < (0.65 if recipe.quality.reject_unlearnable else 0.15)


def test_an_episode_ignores_order_and_global_random_state():
    recipe, state = small("g4"), random.getstate()
    forwards = episodes(recipe, 40)
    assert random.getstate() == state
    for episode in reversed(forwards):
        again, other_seed = (generate(recipe, seed, episode.index)[0] for seed in (0, 1))
        assert again.x.tobytes() == episode.x.tobytes() != other_seed.x.tobytes()


def test_a_block_shares_its_shape_and_nothing_else():
    made = episodes(small("g2b", "shape.block=8"), 16)
    assert [len({(*e.x.shape, e.n_support, e.n_classes == 0) for e in made[at : at + 8]}) for at in (0, 4, 8)] == [
        1,
        2,
        1,
    ]
    assert len({episode.omega["scm"]["noise"] for episode in made}) == 16


@pytest.mark.parametrize("variant", ["g1a", "g1b", "g1c"])
def test_off_means_off(variant):
    for episode in episodes(small(variant), 60):
        assert not episode.missing.any() and episode.omega["realism"] == episode.omega["shift"] == {}
        assert np.abs(episode.x[:, np.array(episode.column_types) == "continuous"]).max(initial=0) <= 4


@pytest.mark.parametrize("module", MODULES, ids=key_of)
def test_a_module_changes_only_what_omega_says_and_leaves_other_draws_alone(module):
    shape = ["shape.features=6:14", "scm.family=mlp", f"shape.task={module.task or 'regression'}"]
    changed = 0
    for on, off in zip(
        episodes(small("g1a", *shape, *always(module)), 20), episodes(small("g1a", *shape), 20), strict=True
    ):
        settings = on.omega[module.group][module.name]
        assert set(module.knobs) <= set(settings) and on.omega["scm"] == off.omega["scm"]
        differs = (on.x != off.x).any(axis=0)
        assert set(np.flatnonzero(differs)) <= set(settings.get("columns", []))
        changed += differs.any() or (on.y != off.y).any()
    assert changed >= 8


@pytest.mark.parametrize("family", ["mlp", "tree", "conv", "gp", "var", "hybrid"])
def test_every_family_reads_its_noise(family):
    settings = [f"scm.family={family}", "scm.layered.wiring=causal", "shape.features=14"]
    quiet, loud = (episodes(small("g1a", *settings, f"scm.noise={noise}"), 1)[0] for noise in (0.01, 2))
    assert np.abs(quiet.x - loud.x).mean() > 0.1


def test_switching_a_module_off_leaves_the_rest_of_omega():
    with_it, without = small("g4"), small("g4", "realism.counts.on=false")
    for index in range(50):
        first, second = (Omega(recipe, 0, index, 0, False).record({}) for recipe in (with_it, without))
        first["realism"].pop("counts", None)
        assert first == second


def test_omega_points_at_the_shortcut_columns_and_replacements_stop_at_a_third():
    settings = ["shift.shortcut.noise=0.01", "shift.shortcut.share=1", "shift.shortcut.p=1", "shape.task=regression"]
    for episode in episodes(small("g3a", *settings, "shift.regimes.on=false"), 20):
        n = episode.n_support
        found = [at for at, column in enumerate(episode.x.T) if correlation(column[:n], episode.y[:n]) > 0.9995]
        assert found == episode.omega["shift"]["shortcut"]["columns"]
        assert len(found) == episode.x.shape[1] // 3


def test_gates_and_families_fire_at_the_recipes_rates():
    recipe = load_recipe("g3b")
    drawn = [Omega(recipe, 0, index, 0, False) for index in range(4000)]
    fired = Counter(kind.name for omega in drawn for kind in map(type, omega.modules))
    families = Counter(omega.draw(Scm, vars(recipe.scm)).family for omega in drawn)
    for name, ranges in recipe.shift:
        assert fired[name] / 4000 == pytest.approx(ranges.p * ranges.on, abs=0.025)
    for name, weight in recipe.scm.family.items():
        assert families[name] / 4000 == pytest.approx(weight / 100, abs=0.025)


def test_rejections_are_counted_and_omega_is_redrawn_after_its_tries():
    recipe = small("g1a", "shape.task=classification", "quality.max_majority=0.6", "quality.tries=2")
    outcomes = [generate(recipe, 0, index) for index in range(60)]
    for episode, reasons in outcomes:
        assert reasons == ["imbalanced_classes"] * episode.attempt
        assert episode.omega["redraws"] == episode.attempt // 2
        assert np.bincount(episode.y[: episode.n_support]).max() <= 0.6 * episode.n_support
    assert any(episode.omega["redraws"] for episode, _ in outcomes)


def test_a_recipe_that_cannot_be_met_names_the_reason():
    shape = ["shape.task=classification", "shape.classes=2", "shape.rows=10", "shape.support=0.5"]
    with pytest.raises(FactoryError, match=r"cannot be met.*episode 3.*imbalanced_classes: raise quality.max_majority"):
        generate(small("g1a", *shape, "quality.max_majority=0.5"), 0, 3)


def query_auc(episode):
    n = episode.n_support
    forest = ExtraTreesClassifier(20, random_state=0).fit(episode.x[:n], episode.y[:n])
    chances, truth = forest.predict_proba(episode.x[n:]), episode.y[n:]
    return np.mean([roc_auc_score(truth == label, chances[:, label]) for label in np.unique(truth)])


@pytest.mark.parametrize("variant", ["g1b", "g2b"])
def test_most_tasks_are_learnable_and_few_are_easy(variant):
    made = episodes(load_recipe(variant, ["shape.block=1"]), 80)
    scores = np.array([query_auc(episode) for episode in made if np.ptp(episode.y[episode.n_support :])])
    assert (scores > 0.55).mean() >= 0.85 and np.median(scores) < 0.95
