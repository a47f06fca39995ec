"""What a plan says before a build: its time, and whether its curriculum suits its length."""

import pytest

from factory.build import plan_release, timing
from factory.cli.describe import curriculum_warning, describe_time
from factory.recipes import load_recipe
from tests.release.helpers import TINY, N, factory, snapshot, tiny_recipe

SLEEPER = """
import time

time.sleep(1)  # a slow import
calls = []

def make(shape, rng):
    if not calls:
        time.sleep(0.5)
    calls.append(time.sleep({seconds}))
    return rng.normal(size=(shape.rows, shape.features)), rng.normal(size=shape.rows)
"""


def sleepy_plan(folder, seconds, n):
    (folder / f"{folder.name}.py").write_text(SLEEPER.format(seconds=seconds))
    shape = 'profile = "stage2", task = "regression", rows = [40, 4000], features = 2, row_block = 1'
    (folder / "sleepy.toml").write_text(f'generator = "{folder.name}:make"\nshape = {{ {shape} }}')
    return plan_release(load_recipe(folder / "sleepy.toml"), n, folder / "out")


def test_the_estimate_covers_all_shapes_that_are_left_and_no_start_up(tmp_path):
    plan = sleepy_plan(tmp_path, "shape.rows / 10_000", 100_000)
    left = plan.shards[len(plan.shards) // 2 :]
    slept = plan.recipe.shape.of_blocks(0, 0, 100_000)[left[0].first :, 0].sum() / 10_000
    cost = timing.estimate_cost(plan, left)
    assert 0.8 * slept < cost.seconds < 1.5 * slept and cost.cpu_seconds < cost.seconds / 2
    assert not (tmp_path / "out").exists()


def test_a_generator_that_takes_an_hour_is_given_up(tmp_path, monkeypatch):
    monkeypatch.setattr(timing, "LIMIT_SECONDS", 0.2)
    plan = sleepy_plan(tmp_path, 3600, 8)
    assert timing.estimate_cost(plan, plan.shards) is None
    assert describe_time(None, 1, 1).startswith("unknown")


def test_more_workers_than_cores_gain_nothing():
    cost = timing.Cost(seconds=80, cpu_seconds=80, sampled=9)
    assert describe_time(cost, 4, 8).startswith("about 20.0 s with 4 workers (80.0 s of CPU time)")
    assert describe_time(cost, 8, 2).startswith("about 40.0 s with 8 workers")


def test_only_shards_that_are_not_stored_whole_are_left_to_make(built):
    before = snapshot(built)
    assert plan_release(tiny_recipe(), N + 300, built).shards_to_make() == [(2, N, 768), (3, 768, N + 300)]
    assert "nothing is left to generate" in factory("build", *TINY, "--n", N, "--out", built, "--dry-run").stdout
    output = factory("build", *TINY, "--n", N + 1, "--out", built, "--dry-run", "--workers", 8).stdout
    assert "with 1 worker" in output and "3 shards, to be checked" in output and "left to write" in output
    assert snapshot(built) == before


@pytest.mark.parametrize(
    ("n", "cause"), [(5_999, "would not reach"), (6_000, ""), (600_000, ""), (600_001, "first hundredth"), (1, "reach")]
)
def test_a_curriculum_that_does_not_suit_the_length_is_named_with_a_setting_that_mends_it(tmp_path, n, cause):
    warning = curriculum_warning(plan_release(load_recipe("g4"), n, tmp_path))
    assert cause in warning and bool(warning) == bool(cause)
    if warning:
        assert not curriculum_warning(plan_release(load_recipe("g4", [warning.split()[-1]]), n, tmp_path))


def test_the_warning_is_in_a_dry_run_and_comes_before_a_real_build(tmp_path):
    command = "build", "--variant", "g4", "--shape", "stage1", "--rows", 48, "--features", 3, "--n", 4
    assert "--set curriculum.horizon=1" in factory(*command, "--out", tmp_path, "--dry-run").stdout
    result = factory(*command, "--out", tmp_path)
    assert result.exit_code == 0 and result.stderr.startswith("Warning: the curriculum would not reach")
