"""The code that a recipe names is the code that runs, however it is laid out and whenever it was edited."""

import importlib
import sys

import pytest

from factory.build.provenance import generator_identity, user_sources
from factory.build.tasks import load_on_node
from factory.errors import FactoryError
from factory.prior.pipeline import generate
from factory.recipes import load_recipe
from factory.testing import check_leakage
from tests.plugins.conftest import Lab

FILL = """
@register
class Fill(Module):
    name = "fill"
    size: float = uniform(default=1)
    def apply(self, table, draws):
        table.x[0] = self.size * 2 + draws.uniform(1)[0]
        return [0]
"""
MAKE = """
def make(shape, rng):
    return LEVEL + rng.random((shape.rows, shape.features)), np.arange(shape.rows) % 2
"""


def filled(recipe):
    episode = generate(recipe, 0, 0)[0]
    return int(episode.x[0, episode.omega["realism"]["fill"]["columns"][0]])


@pytest.mark.parametrize("reloaded", [False, True])
def test_a_module_edited_in_a_notebook_gives_its_new_defaults(lab, reloaded):
    path = lab.write(FILL).plugin("realism.fill.on = true")
    assert filled(load_recipe(path)) == 2
    lab.write(FILL.replace("default=1", "default=4").replace("Fill", "Renamed"))
    if reloaded:
        importlib.reload(sys.modules[lab.name])
    assert filled(load_recipe(path)) == 8


def test_so_does_one_that_the_user_imported_first_or_that_was_broken_in_between(lab, monkeypatch):
    monkeypatch.syspath_prepend(lab.write(FILL).folder)
    importlib.import_module(lab.name)
    path = lab.write(FILL.replace("default=1", "default=4")).plugin("realism.fill.on = true")
    assert filled(load_recipe(path)) == 8
    with pytest.raises(FactoryError, match="ZeroDivisionError"):
        load_recipe(lab.write("1 / 0").plugin())
    assert filled(load_recipe(lab.write(FILL.replace("default=1", "default=4")).plugin("realism.fill.on = true"))) == 8


def test_the_leakage_tests_see_the_latest_edit(lab, monkeypatch):
    monkeypatch.chdir(lab.write(FILL).folder)
    check_leakage(lab.name, episodes=2)
    lab.write(FILL.replace("* 2", "* table.x.std()"))
    with pytest.raises(AssertionError, match="depends on the query rows"):
        check_leakage(lab.name, episodes=2)


def test_a_worker_that_outlives_a_build_never_runs_old_code_under_a_new_digest(lab):
    helper = lab.folder / f"levels_{lab.name}.py"
    helper.write_text("LEVEL = 1")
    text = load_recipe(lab.write(f"from {helper.stem} import LEVEL{MAKE}").generator()).model_dump_json()
    _, before = load_on_node(text, 0)
    helper.write_text("LEVEL = 7")
    recipe, after = load_on_node(text.replace('"mine"', '"next"'), 0)
    assert after != before and int(generate(recipe, 0, 0)[0].x.min()) == 7


@pytest.mark.parametrize("shared", ["generator", "helper"])
def test_a_module_hidden_by_one_of_the_same_name_is_refused(lab, tmp_path, shared):
    (tmp_path / "other").mkdir()
    other = Lab(tmp_path / "other")
    for level, each in enumerate((lab, other)):
        (each.folder / f"levels_{lab.name}.py").write_text(f"LEVEL = {level}")
        (each.folder / f"{lab.name}.py").write_text(f"LEVEL = {level}{MAKE}")
    name = lab.name if shared == "generator" else f"levels_{lab.name}"
    first = lab.write(f"from levels_{lab.name} import LEVEL{MAKE}").generator()
    second = other.write(f"from {name} import LEVEL{MAKE}").generator()
    load_recipe(first)
    with pytest.raises(FactoryError, match=rf"lab/(levels_)?{lab.name}\.py hides .*other/"):
        load_recipe(second)


def test_a_recipe_adds_its_plugins_to_those_of_the_one_that_it_extends(lab, tmp_path):
    parent = lab.write(FILL).plugin("realism.fill.on = true")
    (tmp_path / "child").mkdir()
    child = Lab(tmp_path / "child").write(FILL.replace('"fill"', '"more"'))
    recipe = load_recipe(child.plugin(f'extends = "{parent}"\nrealism.more.on = true'))
    assert recipe.plugins == (lab.name, child.name)
    assert {"fill", "more"} <= generate(recipe, 0, 0)[0].omega["realism"].keys()


@pytest.mark.parametrize(
    "statement", ["from ..levels import LEVEL", "sys.path.append(VENDOR)\nfrom LAB_x import LEVEL"]
)
def test_folders_without_init_files_and_folders_put_on_the_path_are_part_of_the_identity(lab, statement):
    package, vendor = lab.folder / lab.name, lab.folder / "vendor"
    (package / "priors").mkdir(parents=True)
    vendor.mkdir()
    statement = statement.replace("VENDOR", repr(str(vendor))).replace("LAB", lab.name)
    (package / "priors" / "mine.py").write_text(f"import sys, numpy as np\n{statement}{MAKE}")
    sources = []
    for level in (1, 2):
        for path in (package / "levels.py", vendor / f"{lab.name}_x.py"):
            path.write_text(f"LEVEL = {level}")
        recipe = load_recipe(lab.recipe('generator = "LAB.priors.mine:make"'))
        sources.append(user_sources(generator_identity(recipe)))
        assert int(generate(recipe, 0, 0)[0].x.min()) == level
    assert sources[0] != sources[1]


def test_a_generator_in_the_current_folder_is_part_of_the_identity(lab, tmp_path, monkeypatch):
    monkeypatch.chdir(lab.write(MAKE).folder)
    path = lab.generator().rename(tmp_path / "elsewhere.toml")
    assert list(user_sources(generator_identity(load_recipe(path)))) == [f"source of {lab.name}"]


def test_parts_made_in_a_loop_are_all_offered(lab):
    body = FILL.replace('"fill"', "name_").replace("\n", "\n    ")
    path = lab.write(f"for name_ in ('fill', 'base'):{body}").plugin("realism.fill.on = true\nrealism.base.on = true")
    assert generate(load_recipe(path), 0, 0)[0].omega["realism"].keys() == {"fill", "base"}
