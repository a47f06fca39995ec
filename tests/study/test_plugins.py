"""Users' modules and generators go through an ablation, and the releases that they make are read without them."""

import json
import sys
from pathlib import Path

import pytest

from factory.recipes import load_recipe
from factory.study.ablation.workspace import Workspace
from tests.study.learning import TINY_OPTIONS, factory, table, write_tables

SOURCE = """
from pathlib import Path

import numpy as np

from factory.prior import Module, register, uniform

Path(__file__).with_name("imported").touch()


@register
class Wobble(Module):
    name = "wobble"
    p = 0.7
    height: float = uniform(0, 9, default=(1, 2))

    def apply(self, table, draws):
        table.x[0] += self.height * np.sin(table.x[0])


def make(shape, rng):
    x = rng.standard_normal((shape.rows, shape.features))
    return x, (x[:, 0] > 0).astype(int)
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    (tmp_path / "study_plugin.py").write_text(SOURCE)
    (tmp_path / "module.toml").write_text(
        'extends = "tabpfn-v1"\nplugins = ["study_plugin"]\nrealism.wobble.on = true\n'
    )
    (tmp_path / "function.toml").write_text('generator = "study_plugin:make"\n')
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield tmp_path
    sys.modules.pop("study_plugin", None)


def test_plugins_are_ablated_and_their_releases_are_studied_without_importing_them(folder):
    real = "--real", write_tables(folder / "real", table())
    budget = "--seeds=1", "--steps=2", "--rows=32", "--cuts=1", "--workers=1", *TINY_OPTIONS
    runs = json.loads(factory("ablate", "module.toml", "function.toml", *real, *budget, "--json"))["runs"]
    [module], [function] = (run["releases"] for run in runs.values())
    assert len({run["checkpoints"][0] for run in runs.values()}) == 2

    (folder / "imported").unlink()
    del sys.modules["study_plugin"]
    factory("report", module, function, *real)
    page = Path("report.html").read_text("utf-8")
    for name in "realism.wobble", "realism.wobble.height":
        assert f'aria-label="{name}"' in page
    assert "<td>realism.wobble.height</td>" in page and "study_plugin:make" in page
    factory("align", module, function, *real, "--iterations=2", "--episodes=1")
    for release, key in (module, "realism.wobble.height"), (function, "scm.family"):
        checkpoint = json.loads(factory("train", release, "--steps=1", *TINY_OPTIONS, "--json"))["checkpoint"]
        assert f"{key}: " in factory("evaluate", checkpoint, "--on", release, "--by", key, "--no-references")
    assert "study_plugin" not in sys.modules
    assert not (folder / "imported").exists()


def test_an_edit_to_a_users_generator_is_not_served_its_old_release(folder):
    folders = []
    for source in SOURCE, f"# A remark.\n{SOURCE}", SOURCE.replace("> 0", "> 1"):
        (folder / "study_plugin.py").write_text(source)
        folders.append(Workspace(folder).release_folder(load_recipe("function.toml"), 0))
    assert folders[0] == folders[1] != folders[2]
