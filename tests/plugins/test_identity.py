"""A release's identity covers the code that its recipe uses, and nothing else."""

import shutil
import sys

import pytest

from factory.build import plan_release, provenance
from factory.build.folder import spec_path
from factory.build.provenance import generator_identity, recipe_differences
from factory.errors import FactoryError
from factory.prior.plugins import built_in_files
from factory.recipes import load_recipe
from tests.prior.helpers import episodes, small

TWO_MODULES = '''
from helpers_of_LAB import shared

STEP = 2

def only_for_off(x):
    return x + 1

@register
class On(Module):
    """Doubles."""
    name = "used"
    def apply(self, table, draws):
        table.x *= shared(STEP)

@register
class Off(Module):
    name = "spare"
    size: float = uniform(default=(1, 2))
    def apply(self, table, draws):
        table.x = only_for_off(table.x)

@register
class Unweighted(Mechanism):
    name = "unweighted"
    def __call__(self, inputs, width, draws):
        return inputs[:1].repeat(width, 0)
'''


@pytest.mark.parametrize(
    ("old", "new", "counts"),
    [
        ("STEP = 2", "# why\n\nSTEP  =  (2)  # so", False),
        ('"""Doubles."""', '"""Twice as large."""', False),
        ("x + 1", "x + 2", False),
        ("only_for_off(table.x)", "np.sort(only_for_off(table.x))", False),
        ("default=(1, 2)", "default=(1, 3)", False),
        ("inputs[:1]", "inputs[-1:]", False),
        ("STEP = 2", "STEP = 3", True),
        ("*= shared", "+= shared", True),
        ("return value", "return -value", True),
        ("STEP = 2", "STEP = 2\nnp.seterr(all='ignore')", True),
    ],
)
def test_an_edit_to_a_plugin_counts_only_if_the_recipe_uses_it(lab, old, new, counts):
    helpers = lab.folder / f"helpers_of_{lab.name}.py"
    helpers.write_text("def shared(value):\n    return value\n")
    recipe = load_recipe(lab.write(TWO_MODULES.replace("LAB", lab.name)).plugin("realism.used.on = true"))
    before = generator_identity(recipe)
    for path in (lab.source, helpers):
        path.write_text(path.read_text().replace(old, new))
    after = generator_identity(recipe)
    assert (after != before) == counts and after.source_digest == before.source_digest


@pytest.mark.parametrize(
    ("old", "new", "edited"),
    [
        ("def only_for_off", "FILED = []\n@FILED.append\ndef only_for_off", "x + 1"),
        ("shared(STEP)", 'globals()["only_for_off"](STEP)', "x + 1"),
        ("STEP = 2", 'STEP = 2\ndef layer(model, kind): return model.mechanism(f"un{kind}")', "inputs[:1"),
    ],
)
def test_code_that_is_found_at_run_time_counts(lab, old, new, edited):
    (lab.folder / f"helpers_of_{lab.name}.py").write_text("shared = abs")
    source = TWO_MODULES.replace("LAB", lab.name).replace(old, new)
    recipe = load_recipe(lab.write(source).plugin("realism.used.on = true"))
    before = generator_identity(recipe)
    lab.write(source.replace(edited, f"{edited}0"))
    assert generator_identity(recipe) != before


@pytest.mark.parametrize("used", [False, True])
def test_the_defaults_and_imports_of_a_mechanism_count_only_if_it_is_used(lab, used):
    for name in ("helpers_of", "more_of"):
        (lab.folder / f"{name}_{lab.name}.py").write_text("shared = abs" if name == "helpers_of" else "def more(): 1")
    source = TWO_MODULES.replace("LAB", lab.name).replace(
        '"unweighted"', '"unweighted"\n    k: int = integer(1, 9, default=2)'
    )
    path = lab.plugin("realism.used.on = true\n" + 'scm = { family = "hybrid", hybrid.edges = "unweighted" }' * used)
    lab.write(source)
    first = plan_release(load_recipe(path), 1, lab.folder / "out")
    first.storage.write(spec_path(first.spec), first.spec.encode())
    lab.write(
        f"from more_of_{lab.name} import more"
        + source.replace("default=2", "default=3").replace("inputs[:1]", "more()")
    )
    if used:
        with pytest.raises(FactoryError, match=r"scm\.unweighted\.k is"):
            plan_release(load_recipe(path), 1, lab.folder / "out")
    else:
        assert plan_release(load_recipe(path), 1, lab.folder / "out").generator == first.generator


def test_an_installed_plugins_version_is_recorded(lab):
    record = lab.folder / "my_lab-1.2.dist-info"
    record.mkdir()
    (record / "METADATA").write_text("Name: my-lab\nVersion: 1.2\n")
    (record / "top_level.txt").write_text(lab.name)
    libraries = generator_identity(load_recipe(lab.write("import yaml\ndef make(): yaml").generator())).libraries
    assert libraries["my-lab"] == "1.2" and "PyYAML" in libraries


def test_the_ranges_of_a_module_that_is_off_are_no_difference():
    def data(*settings):
        return load_recipe("g4", settings).model_dump(mode="json")

    other = data("realism.floors={on=false, p=1}", "curriculum.realism.floors.p=1")
    del other["realism"]["volatility"], other["curriculum"]["realism"]["volatility"]
    del other["scm"]["clusters"], other["scm"]["family"]["clusters"]
    assert recipe_differences(data(), other) == []
    assert "recipe.realism.floors.on is false, not true" in recipe_differences(data(), data("realism.floors.on=true"))
    assert recipe_differences(data(), data("scm.family.clusters=1"))


@pytest.mark.parametrize("section", ["scm", "realism"])
def test_a_new_option_without_weight_is_no_difference_whatever_the_options_are_named(section):
    def data(**weights):
        return {section: {"lamp": {"on": True, "state": weights}}}

    assert recipe_differences(data(on=1.0, off=2.0), data(on=1.0, off=2.0, dimmed=0.0)) == []
    assert recipe_differences(data(on=1.0, off=2.0), data(on=1.0, off=2.0, dimmed=1.0))


@pytest.mark.parametrize("variant", ["g1a", "g2c", "tuned", "graph"])
def test_our_own_digest_covers_every_function_that_a_recipe_runs(variant):
    recipe, ran = small(variant), set()
    files = built_in_files()

    def note(frame, event, _):
        if event == "call" and frame.f_globals.get("__name__") in files:
            ran.add((frame.f_globals["__name__"], frame.f_code.co_qualname.partition(".")[0]))

    episodes(recipe, 40)
    sys.setprofile(note)
    try:
        episodes(recipe, 40)
    finally:
        sys.setprofile(None)
    covered = {(each.module, name) for each in provenance._statements_in_use(recipe, files) for name in each.defines}
    assert len(ran) > 30 and {place for place in ran if not place[1].startswith(("<", "__"))} <= covered


@pytest.mark.parametrize(
    ("file", "variant", "counts"),
    [
        ("columns", "g1a", True),
        ("scm.tree_fitting", "g1a", True),
        ("realism.counts", "g1a", False),
        ("realism.counts", "g2b", True),
        ("scm.clusters", "g2b", False),
        ("scm.clusters", "tuned", True),
    ],
)
def test_so_does_an_edit_to_our_own_source(tmp_path, monkeypatch, file, variant, counts):
    files, recipe = built_in_files(), load_recipe(variant)
    before = generator_identity(recipe)
    edited = files[f"factory.prior.{file}"] = shutil.copyfile(files[f"factory.prior.{file}"], tmp_path / "edited.py")
    edited.write_text(edited.read_text().replace("len(", "1 + len("))
    monkeypatch.setattr(provenance, "built_in_files", lambda: files)
    assert (generator_identity(recipe) != before) == counts
