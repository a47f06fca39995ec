"""A plugin's modules, mechanisms and families behave like ours, and fail with one clear line."""

import pickle

import numpy as np
import pytest

from factory.errors import FactoryError
from factory.prior.pipeline import generate
from factory.recipes import load_recipe, recipe_toml
from factory.testing import check_leakage
from manifests.errors import ReleaseError
from manifests.invariants import content_digest, violation
from tests.prior.helpers import episodes

PARTS = """
@register
class Offset(Module):
    name = "offset"
    group = "shift"
    stage = "target"
    size: float = uniform(0, 1000, default=(100, 200))

    def apply(self, table, draws):
        table.x[0] += self.size
        return [0]

@register
class Cube(Mechanism):
    name = "cube"
    def __call__(self, inputs, width, draws):
        return (draws.weights(width, len(inputs)).astype(float) @ inputs) ** 3

@register
class Cubes(LayeredFamily):
    name = mechanism = "cube"

@register
class Signs(Family):
    name = "signs"
    def sample(self, model):
        x = model.draws.normal(model.features)
        y = x[0] > 0 if model.n_classes else 5 * x[0]
        return Table(x, y, model.draws.n_support, n_classes=min(model.n_classes, 2))
"""


def module(body, stage="score"):
    return f"""
@register
class Mine(Module):
    name = "mine"
    stage = "{stage}"
    def apply(self, table, draws):
        {body}
"""


def test_a_modules_knobs_are_recipe_keys_and_are_drawn_into_omega(lab):
    recipe = load_recipe(lab.write(PARTS).plugin("shift.offset.on = true"), ["shift.offset.size=300:400"])
    for episode in episodes(recipe, 5):
        drawn = episode.omega["shift"]["offset"]
        assert 300 <= drawn["size"] <= 400
        assert episode.x[:, drawn["columns"]].mean() == pytest.approx(drawn["size"], abs=1)
    with pytest.raises(FactoryError, match=r"shift\.offset\.size: must be less than or equal to 1000"):
        load_recipe(lab.folder / "mine.toml", ["shift.offset.size=2000"])


def test_they_follow_a_curriculum_from_their_defaults(lab):
    recipe = load_recipe(lab.write(PARTS).plugin("shift.offset = { on = true, size = 900 }\ncurriculum.horizon = 100"))
    sizes = [generate(recipe, 0, index)[0].omega["shift"]["offset"]["size"] for index in (0, 50, 100)]
    assert 100 <= sizes[0] <= 200 and 500 <= sizes[1] <= 550 and sizes[2] == 900


def test_a_mechanism_serves_as_a_hybrid_edge_and_as_a_layer(lab):
    path = lab.write(PARTS).plugin('scm.family = { hybrid = 1, cube = 1 }\nscm.hybrid.edges = "cube"')
    made = episodes(load_recipe(path), 12)
    assert {episode.omega["scm"]["family"] for episode in made} == {"hybrid", "cube"}
    assert {edge.mechanism for episode in made for edge in episode.ground_truth().edges} == {"cube"}
    assert not any(map(violation, made))


def test_a_familys_own_labels_survive_modules_that_leave_the_score_alone_and_move_with_those_that_do_not(lab):
    path = lab.write(PARTS).plugin('scm.family = "signs"')
    plain, morphed, confounded = (
        generate(load_recipe(path, settings), 0, 0)[0]
        for settings in (
            [],
            ["realism.bounded={on=true, p=1}"],
            ["shift.confounding={on=true, p=1, strength=3}"],
        )
    )
    assert any(np.array_equal(column > 0, plain.y) for column in plain.x.T)
    assert np.array_equal(morphed.y, plain.y) and not np.array_equal(confounded.y, plain.y)
    assert abs(confounded.y[: plain.n_support].sum() - plain.y[: plain.n_support].sum()) <= 1


SHARED = """
TYPES = np.zeros(6)
GRAPH = CausalGraph(["cause", "effect"], [(np.int64(0), 1, "sum")], np.zeros(6, int), np.int64(1))

@register
class Shared(Family):
    name = "shared"
    def sample(self, model):
        x = model.draws.normal(7)[::-1]
        x.flags.writeable = False
        return Table(x[:6], x[0] > 0, np.int64(model.draws.n_support), TYPES, n_classes=np.int64(2), graph=GRAPH)
"""


@pytest.mark.parametrize("types", ["np.zeros(6)", "[CONTINUOUS] * 6"])
def test_what_a_family_keeps_between_episodes_is_never_changed(lab, types):
    path = lab.write(SHARED.replace("np.zeros(6)\n", f"{types}\n")).plugin('scm.family = "shared"')
    recipe = load_recipe(path, ["realism.counts={on=true, p=1, share=1}", "shift.shortcut={on=true, p=1}"])
    made, plugin = episodes(recipe, 3), __import__(lab.name)
    assert not any(map(violation, made)) and {type(made[0].n_classes), type(made[0].n_support)} == {int}
    assert all("count" in episode.column_types and "shortcut" in episode.ground_truth().nodes for episode in made)
    assert not any(plugin.TYPES) and len(plugin.GRAPH.nodes) == 2


def test_a_graph_with_a_child_before_its_parent_is_refused(lab):
    path = lab.write(SHARED.replace("(np.int64(0), 1,", "(1, 0,")).plugin('scm.family = "shared"')
    with pytest.raises(FactoryError, match="each parent before its children"):
        generate(load_recipe(path), 0, 0)


def test_no_ground_truth_is_given_that_a_module_may_have_made_false(lab):
    leak = module("table.x[table.new_columns(1)] = table.score()")
    episode = generate(load_recipe(lab.write(leak).plugin("realism.mine.on = true")), 0, 0)[0]
    with pytest.raises(ReleaseError, match="may not show what the module mine did"):
        episode.ground_truth()
    noise = module("table.x[table.new_columns(1)] = draws.normal(1)") + "    keeps_graph = True"
    truth = generate(load_recipe(lab.write(noise).plugin("realism.mine.on = true")), 0, 0)[0].ground_truth()
    assert len(truth.columns_of(truth.nodes.index("mine"))) == 1 and min(truth.column_nodes) >= 0


def test_a_plugin_changes_no_recipe_that_does_not_use_it(lab):
    recipe = load_recipe(lab.write(PARTS).plugin('extends = "g2c"\nshift.offset.on = false'))
    plain = load_recipe(lab.recipe('extends = "g2c"'))
    assert "shift.offset" not in recipe_toml(plain)
    assert list(map(content_digest, episodes(recipe, 8))) == list(map(content_digest, episodes(plain, 8)))


def test_its_recipe_survives_printing_and_pickling(lab):
    recipe = load_recipe(lab.write(PARTS).plugin("shift.offset.on = true"))
    (lab.folder / "printed.toml").write_text(recipe_toml(recipe))
    assert load_recipe(lab.folder / "printed.toml") == pickle.loads(pickle.dumps(recipe)) == recipe


def test_the_leakage_tests_pass_an_honest_plugin(lab, monkeypatch):
    monkeypatch.chdir(lab.write(PARTS).folder)
    assert check_leakage(lab.name, episodes=6) is None


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("table.x -= table.x.mean(axis=1, keepdims=True)", "the support's x depends on the query rows"),
        ("table.x[:, table.n_support :] -= table.x[:, table.n_support :].mean()", "one query row changed another"),
    ],
)
def test_the_leakage_tests_catch_a_leak(lab, monkeypatch, body, message):
    monkeypatch.chdir(lab.write(module(body)).folder)
    with pytest.raises(AssertionError, match=rf"realism\.mine, episode \d+: {message}"):
        check_leakage(lab.name)


@pytest.mark.parametrize(
    ("body", "stage", "message"),
    [
        ("table.x = table.x[1:]", "score", r"table.x has the shape \(5, 60\), and should have \(6, 60\)"),
        ("table.x[0, 0] = np.inf", "score", "table.x holds an infinite value"),
        ("table.y = table.y * np.nan", "score", "table.y holds NaN"),
        ("table.y += 7", "target", "y holds .*, and should hold the classes 0 to"),
        ("table.types = ['count'] * 6", "score", "table.types should give each column a position"),
        ("table.missing[0, 0] = True", "score", "table.imputation should say how"),
        ("return table.x", "score", "it should change the table in place"),
        ("1 / 0", "score", r"ZeroDivisionError: division by zero \(lab\d+.py, line 11\)"),
        ("raise SystemExit(2)", "score", "SystemExit: 2"),
        ("table.x += np.random.rand()", "score", "it used the global random state of numpy.random"),
        ("table.x += random.random()", "score", "it used the global random state of random"),
        ("table.x += np.random.default_rng().random()", "score", "one seed gave two different episodes"),
    ],
)
def test_a_faulty_module_is_named_with_the_episode(lab, body, stage, message):
    recipe = load_recipe(lab.write(module(body, stage)).plugin("realism.mine.on = true"))
    with pytest.raises(FactoryError, match=rf"^the plugin {lab.name} \(realism.mine\) failed on episode 9: {message}"):
        generate(recipe, 0, 9)


@pytest.mark.parametrize(
    ("old", "new", "family", "message"),
    [
        ("** 3", "[:1]", "cube", r"\(scm.cube\) failed on episode 0: its output has the shape \(1, 60\)"),
        ("return Table(", "return dict(x=x) or Table(", "signs", r"\(scm.signs\) .*: it returned a dict"),
        ("min(model.n_classes, 2)", "9", "signs", "its table has n_classes=9"),
    ],
)
def test_so_is_a_faulty_mechanism_or_family(lab, old, new, family, message):
    recipe = load_recipe(lab.write(PARTS.replace(old, new)).plugin(f'scm.family = "{family}"'))
    with pytest.raises(FactoryError, match=message):
        generate(recipe, 0, 0)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("", "", r"would do nothing, as none of its parts is on: add .*shift\.offset\.on=true"),
        ("@register", "", "registers nothing"),
        ('name = "offset"', "", "Offset needs a name"),
        ('name = "offset"', 'name = "covariate"', "both register the name 'covariate'"),
        ('name = "offset"', 'name: str = "offset"', "Offset.name is annotated, so it must be a knob"),
        ('"target"', '"late"', "Offset.stage must be 'score' or 'target'"),
        ("size:", "copy:", "cannot use the name 'copy'"),
        ('name = "cube"', 'name = "noise"\n    size: float = uniform(default=1)', "scm.noise is a recipe key"),
        ('(Mechanism):\n    name = "cube"', '(Mechanism, type("Mixin", (), {})):\n    name = "mlp"', "both register"),
        ("@register\nclass Cubes", "class Fixed(Offset):\n    size = 3\nclass Cubes", "Fixed.size is a knob"),
        ("uniform(0,", "log_uniform(0,", "log_uniform needs a low above 0"),
        ("size:", "p:", "cannot use the name 'p'"),
        ("(100, 200)", "(100, 2000)", "shift.offset.size: must be less than or equal to 1000"),
        ("return [0]", "return [0", r"lab\d+\.py is not valid Python"),
        ("@register\nclass Cubes", "import absent\nclass Cubes", "No module named 'absent'"),
    ],
)
def test_a_faulty_declaration_is_refused_with_one_line(lab, old, new, message):
    with pytest.raises(FactoryError, match=message) as raised:
        load_recipe(lab.write(PARTS.replace(old, new)).plugin())
    assert "\n" not in str(raised.value)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('plugins = ["absent_package"]', "cannot import the plugin absent_package: it is not installed"),
        ('plugins = ["LAB"]\nscm.hybrid.edges = "cube"', "would do nothing.* with weight on scm.family.hybrid"),
        ('plugins = "LAB"', "must list modules"),
        ('plugins = ["../LAB.py"]', "must list modules"),
        ('plugins = ["__main__"]', "put the code in a file of its own"),
        ('generator = "oprio"', "did you mean 'oprior'"),
        ('generator = "LAB:make"\nscm.family = "mlp"', "recipe key scm: .* is an outside generator"),
    ],
)
def test_a_recipe_that_names_code_wrongly_is_refused(lab, line, message):
    with pytest.raises(FactoryError, match=message):
        load_recipe(lab.write(PARTS).recipe(line))
