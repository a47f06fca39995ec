"""Layouts are bounded, bad requests are refused before anything is written, and the generator has an identity."""

import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from factory.build import layout, plan_release, provenance
from factory.build.layout import FIRST_SHARD_BYTES, GROUP_BYTES, choose_layout
from factory.prior.shapes import MAX_CELLS, ShapeRanges
from factory.recipes import load_recipe
from manifests import open_release
from tests.release.helpers import TINY, N, factory, refusal, snapshot, tiny_recipe, unfinish

RECIPE = tiny_recipe()


@given(st.integers(64, 1_000_000), st.integers(1, 5_000), st.integers(1, 4096))
def test_shards_and_groups_are_bounded_in_bytes(rows, features, block):
    features = min(features, MAX_CELLS // rows)
    shard, group = choose_layout(
        RECIPE.model_copy(update={"shape": ShapeRanges(rows=rows, features=features, block=block)})
    )
    size = rows * (features + 1) * 4 + rows * features // 8
    assert block % group == shard % group == 0
    assert shard == 1 or shard * size <= FIRST_SHARD_BYTES
    assert group == 1 or group * size <= GROUP_BYTES


def test_a_tiny_cap_gives_one_episode_a_row_group(monkeypatch):
    assert choose_layout(RECIPE) == (256, 4)
    monkeypatch.setattr(layout, "GROUP_BYTES", 100)
    assert choose_layout(RECIPE) == (256, 1)


def test_slow_baselines_get_short_shards_and_state_what_they_lack(tmp_path):
    spec = plan_release(load_recipe("tabicl-v1"), 100, tmp_path).spec
    assert spec.shard_size == 32 and spec.lacks and "tabicl" in spec.generator.libraries


def test_a_baseline_without_its_extra_names_the_install_command(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "tabicl", None)
    assert "pip install 'episode-factory[baselines]'" in refusal(
        "build", "--variant", "tabicl-v1", "--n", 8, "--out", tmp_path
    )
    assert not list(tmp_path.iterdir())


def test_a_dry_run_plans_35_million_episodes_and_writes_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    output = factory("build", "--n", 35_000_000, "--dry-run").stdout
    assert "35,000,000 in " in output and "TB" in output and str(tmp_path / "releases/g2b-seed0") in output
    assert not list(tmp_path.iterdir())


def test_the_estimate_covers_the_real_size(reference):
    real = sum(len(data) for path, data in snapshot(reference).items() if not path.startswith("code/"))
    assert real <= plan_release(RECIPE, N, reference).estimate_bytes() <= 1.6 * real


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--n", 0], "from 1 to"),
        (["--n", 10**12], "from 1 to 1,000,000,000"),
        (["--seed", -1], "seed must be"),
        (["--n", 400_000, "--rows", 1_000_000, "--features", 20], "needs about 34.6 TB"),
        (["--variant", "g2x"], "did you mean"),
        (["--out", "ftp://bucket/x"], "not supported"),
        (["--out", "s3:/bucket/x"], "a URI starts with s3://"),
        (["--out", ""], "empty"),
    ],
)
def test_a_bad_request_writes_nothing(tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    assert cause in refusal("build", *arguments)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["notes.txt", "README.md", "manifest.json", "data/a.csv", "specs/a.json", ".venv/cfg"])
def test_a_folder_that_holds_something_else_is_left_alone(tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("{}")
    assert "holds something else" in refusal("build", "--n", 8, "--out", tmp_path)
    assert str(tmp_path / name) in refusal("build", "--n", 8, "--out", tmp_path / name)
    assert snapshot(tmp_path) == {name: b"{}"}


@pytest.mark.parametrize("finished", [True, False])
@pytest.mark.parametrize(
    ("arguments", "difference"),
    [
        (["--seed", 1], "seed is 0, not 1"),
        (["--format", "zarr"], 'format is "parquet", not "zarr"'),
        (["--rows", 50], "recipe.shape.rows is [48, 64], not [50, 50]"),
        (["--set", "realism.missingness.on=false"], "recipe.realism.missingness.on is true, not false"),
    ],
)
def test_another_release_is_refused_with_the_difference(built, finished, arguments, difference):
    if not finished:
        unfinish(built)
    before = snapshot(built)
    assert difference in refusal("build", *TINY, "--n", N, "--out", built, *arguments)
    assert snapshot(built) == before


def test_another_prior_version_is_refused(built, monkeypatch):
    monkeypatch.setattr(provenance, "PRIOR_VERSION", 99)
    line = refusal("build", *TINY, "--n", N, "--out", built)
    assert f"prior_version is {open_release(built).manifest.generator.prior_version}, not 99" in line


def test_edited_source_may_confirm_a_release_but_not_add_to_it(built, monkeypatch):
    monkeypatch.setattr(provenance, "digest_of", lambda _: "edited")
    before = snapshot(built)
    assert "Nothing to generate" in factory("build", *TINY, "--n", N, "--out", built).stdout
    assert "the generator's source_digest is" in refusal("build", *TINY, "--n", N + 1, "--out", built)
    assert snapshot(built) == before


def test_a_finished_release_cannot_shrink(built):
    assert "cannot shrink to 100" in refusal("build", *TINY, "--n", 100, "--out", built)
