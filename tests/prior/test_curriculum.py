"""Equation 13: the hyperprior moves from one profile to another."""

import numpy as np
import pytest

from factory.prior.omega import Omega
from factory.prior.realism.missingness import Missingness
from factory.recipes import load_recipe
from tests.prior.helpers import episodes, small


@pytest.mark.parametrize(
    ("schedule", "expected"),
    [
        ("linear", [0, 0.25, 0.5, 0.75, 1, 1]),
        ("cosine", [0, 0.146447, 0.5, 0.853553, 1, 1]),
        ("step", [0, 0, 0.5, 1, 1, 1]),
    ],
)
def test_omega_records_each_schedules_progress(schedule, expected):
    recipe = small("g4", f"curriculum.schedule={schedule}", "curriculum.horizon=4")
    assert [episode.omega["progress"] for episode in episodes(recipe, 6)] == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(("index", "alpha"), [(0, 0), (1500, 0.25), (6000, 1)])
def test_gates_ranges_and_choices_all_move_with_it(index, alpha):
    start = ["p=0.2", "rate=0.1:0.2", "imputation={mean=50}"]
    end = ["p=1", "rate=0.5:0.8", "imputation=median"]
    settings = [f"curriculum.realism.missingness.{s}" for s in start] + [f"realism.missingness.{s}" for s in end]
    recipe = load_recipe("g4", settings)
    drawn = [
        next((module for module in Omega(recipe, seed, index, 0, False).modules if type(module) is Missingness), None)
        for seed in range(1500)
    ]
    fired = [module for module in drawn if module]
    rates = [module.rate for module in fired]
    assert len(fired) / len(drawn) == pytest.approx(0.2 + 0.8 * alpha, abs=0.04)
    assert (min(rates), max(rates)) == pytest.approx((0.1 + 0.4 * alpha, 0.2 + 0.6 * alpha), abs=0.005)
    assert np.mean([module.imputation == "median" for module in fired]) == pytest.approx(alpha, abs=0.05)


def test_a_module_that_is_switched_off_is_off_from_the_start():
    assert not any(episode.missing.any() for episode in episodes(small("g4", "realism.missingness.on=false"), 40))


def test_a_curriculum_brings_in_no_module_that_the_recipe_lacks():
    assert not any(episode.omega["shift"] for episode in episodes(small("g2b", "curriculum.horizon=1000"), 40))
