"""Releases of users' code, through real workers."""

import importlib.util
import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from factory.recipes import load_recipe
from factory.testing import check_leakage
from manifests import open_release
from tests.release.helpers import FACTORY, committed, factory, refusal

EXAMPLES = Path(__file__).parents[2] / "examples"
SMALL = ["--rows", 60, "--features", 5, "--classes", "2:3", "--workers", 1]
NOISY = """
import os, pathlib
pathlib.Path(__file__).with_name("imported").touch()

def make(shape, rng):
    if os.environ.get("FAIL") and rng.random() < 0.02:
        raise MemoryError("no room")
    return rng.random((shape.rows, shape.features)), rng.integers(2, size=shape.rows)
"""


def test_the_example_module_builds_and_passes_the_leakage_tests(lab):
    recipe = EXAMPLES / "own_module.toml"
    assert factory("build", "--recipe", recipe, "--n", 32, "--out", lab.folder / "out", *SMALL).exit_code == 0
    omegas = [episode.omega for episode in open_release(lab.folder / "out")]
    assert any("quantisation" in omega["realism"] for omega in omegas)
    assert any("sawtooth" in omega["scm"] for omega in omegas)
    check_leakage("own_module")


def test_the_manuals_module_loads_as_it_is_printed(lab):
    section = (EXAMPLES.parent / "docs/plugins.md").read_text(encoding="utf-8").partition("## A module\n")[2]
    code, recipe = re.findall(r"```\w+\n(.*?)```", section, re.DOTALL)[:2]
    (plugin,) = load_recipe(lab.write(code).recipe(recipe.replace("my_package", "LAB"))).plugins
    check_leakage(plugin, 4)


@pytest.mark.parametrize("name", ["own_generator", "nori_generator"])
def test_the_example_generators_build(lab, name):
    if name == "nori_generator" and not all(map(importlib.util.find_spec, ("synthefy_nori", "pyvinecopulib"))):
        pytest.skip("Nori is not installed")
    arguments = "--recipe", EXAMPLES / f"{name}.toml", "--task", "mixed", "--block", 4, *SMALL
    assert factory("build", "--n", 32, "--out", lab.folder / "out", *arguments).exit_code == 0
    assert {episode.omega["scm"]["family"] for episode in open_release(lab.folder / "out")} == {f"{name}:make"}


def test_a_failure_loses_nothing_and_only_an_edit_to_the_code_stops_the_release_from_growing(lab, monkeypatch):
    out = lab.folder / "out"
    build = "build", "--recipe", lab.write(NOISY).generator(), "--out", out, "--workers", 1, "--n"
    factory(*build, 256)
    with monkeypatch.context() as patch:
        patch.setenv("FAIL", "1")
        assert f"the generator {lab.name}:make failed on episode " in refusal(*build, 1024)
    assert len(open_release(out)) == 256 and committed(out)
    lab.write(f"# a comment\n{NOISY}")
    assert "and reused" in factory(*build, 1024).stdout
    lab.write(NOISY.replace("rng.random((", "2 * rng.random(("))
    assert f"libraries.source of {lab.name} is" in refusal(*build, 2000)


def test_only_the_users_word_runs_the_code_that_a_manifest_names(lab):
    factory("build", "--recipe", lab.write(NOISY).generator(), "--out", lab.folder / "out", "--workers", 1, "--n", 8)
    (mark := lab.folder / "imported").unlink()

    def run(*arguments):
        return subprocess.run([FACTORY, *arguments], cwd=lab.folder, capture_output=True, text=True)

    assert json.loads(run("inspect", "out", "--episode", "0", "--json").stdout)["n_rows"] == 60
    verified, rebuilt = run("verify", "out", "--regenerate=2", "--workers=1"), run("rebuild", "out", "--out=again")
    assert (verified.returncode, rebuilt.returncode) == (3, 1) and not mark.exists()
    assert all(lab.name in result.stderr and "--trust-code" in result.stderr for result in (verified, rebuilt))
    assert run("rebuild", "out", "--out=again", "--trust-code", "--workers=1").returncode == 0 and mark.exists()


def test_a_worker_that_lacks_the_plugin_names_it_and_the_episode(lab):
    recipe = lab.write(f"{NOISY}\nif os.getpid() != {os.getpid()}: import only_the_driver_has_this").generator()
    line = refusal("build", "--recipe", recipe, "--out", lab.folder / "out", "--workers", 1, "--n", 8)
    assert f"cannot make episode 0: cannot import the plugin {lab.name}: ModuleNotFoundError" in line
