"""Variants, profiles, users' recipes and what is refused."""

import pickle
import tomllib
from pathlib import Path

import pytest
from click.testing import CliRunner

from factory.cli import main
from factory.errors import FactoryError
from factory.recipes import load_recipe, parse_recipe, stored_recipe, variant_names
from tests.prior.helpers import MODULES, PAPER_VARIANTS, episodes, key_of, small

PRINTED_BY_0_1_0 = Path(__file__).parents[1] / "fixtures" / "recipes-1"
# Lower values of these are the harsher ones.
FALLING = {"heavy_tails.index", "target_noise.index", "counts.size", "shortcut.retained", "shortcut.noise"}
WIDENING = {"kumaraswamy.a", "kumaraswamy.b"}


def shares(weights):
    return {name: weight / sum(weights.values()) for name, weight in weights.items()}


def is_on(group):
    return any(ranges.on for _, ranges in group)


@pytest.mark.parametrize(
    ("variant", "hybrid", "realism", "shift"),
    [
        ("g1a", 0, "off", "off"),
        ("g1b", 1, "off", "off"),
        ("g1c", 0.5, "off", "off"),
        ("g2a", 0, "mild", "off"),
        ("g2b", 0, "hard", "off"),
        ("g2c", 0.5, "hard", "off"),
        ("g3a", 0, "off", "hard"),
        ("g3b", 0.5, "off", "hard"),
        ("g4", 0.5, "hard", "hard"),
    ],
)
def test_variants_are_those_of_table_1(variant, hybrid, realism, shift):
    recipe, profiles = (
        load_recipe(variant),
        load_recipe("g1a", [f"realism.profile={realism}", f"shift.profile={shift}"]),
    )
    assert shares(recipe.scm.family)["hybrid"] == hybrid
    assert (recipe.realism, recipe.shift) == (profiles.realism, profiles.shift)
    assert (is_on(recipe.realism), is_on(recipe.shift)) == (realism != "off", shift != "off")
    assert recipe.ordered == (variant == "g4")
    assert not recipe.realism.volatility.on


@pytest.mark.parametrize("variant", PAPER_VARIANTS)
def test_no_mechanism_is_crowded_out(variant):
    scm = load_recipe(variant).scm
    families, edges, kinds = map(shares, (scm.family, scm.hybrid.edges, scm.tree.kind))
    for family in ("mlp", "tree", "conv", "gp", "var"):
        assert families[family] >= 0.1 * (1 - families["hybrid"]) and edges[family] >= 0.05
    assert kinds["sampled"] <= 0.5 and min(kinds.values()) >= 0.05


@pytest.mark.parametrize("module", MODULES, ids=key_of)
def test_severity_never_falls_from_low_to_hard(module):
    recipes = (load_recipe("g1a", [f"{module.group}.profile={name}"]) for name in ("low", "mild", "hard"))
    low, mild, hard = (getattr(getattr(recipe, module.group), module.name) for recipe in recipes)
    assert low.p <= mild.p <= hard.p
    for knob in module.knobs:
        ranges = [getattr(profile, knob) for profile in (low, mild, hard)]
        if isinstance(ranges[0], tuple):
            key = f"{module.name}.{knob}"
            lows, highs = map(list, zip(*ranges, strict=True))
            assert lows == sorted(lows, reverse=key in FALLING | WIDENING), key
            assert highs == sorted(highs, reverse=key in FALLING), key


@pytest.mark.parametrize("variant", variant_names())
def test_a_resolved_recipe_survives_printing_json_and_pickling(variant, tmp_path):
    recipe, path = load_recipe(variant), tmp_path / "printed.toml"
    path.write_text(CliRunner().invoke(main, ["variants", variant]).stdout, encoding="utf-8")
    assert load_recipe(path) == parse_recipe(recipe.model_dump(mode="json")) == recipe
    assert stored_recipe(recipe.model_dump(mode="json")) == recipe
    assert pickle.loads(pickle.dumps(recipe)) == recipe


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n")])
def test_a_file_extends_another_beside_it(tmp_path, encoding, newline):
    (tmp_path / "lab.toml").write_text('extends = "g2b"\nscm.family = { gp = 1, var = 3 }\nshape.rows = 100\n')
    text = 'extends = "lab.toml"\n# café\n[realism.missingness]\nrate = [0.2, 0.4]\n'
    (tmp_path / "mine.toml").write_text(text, encoding=encoding, newline=newline)
    recipe = load_recipe(tmp_path / "mine.toml", ["shape.features=4:9"])
    assert (recipe.name, recipe.shape.rows, recipe.shape.features) == ("mine", (100, 100), (4, 9))
    assert {name: weight for name, weight in recipe.scm.family.items() if weight} == {"gp": 1, "var": 3}
    assert recipe.realism.missingness == load_recipe("g2b").realism.missingness.model_copy(update={"rate": (0.2, 0.4)})


def test_a_recipe_stored_before_a_module_was_added_gives_the_same_episodes():
    recipe = small("g4")
    data = recipe.model_dump(mode="json")
    del data["realism"]["floors"], data["curriculum"]["realism"]["floors"]
    del data["scm"]["clusters"], data["scm"]["family"]["clusters"]
    for old, new in zip(episodes(stored_recipe(data), 10), episodes(recipe, 10), strict=True):
        assert old.x.tobytes() == new.x.tobytes()


def keys_of(table, above=()):
    for key, value in table.items():
        yield from keys_of(value, (*above, key)) if isinstance(value, dict) else [((*above, key), value)]


@pytest.mark.parametrize("variant", ["g4", "tuned"])
def test_a_recipe_printed_by_version_0_1_0_loads_with_every_key_and_keeps_its_graphs(variant):
    path = PRINTED_BY_0_1_0 / f"{variant}.toml"
    loaded = dict(keys_of(load_recipe(path).model_dump(mode="json")))
    assert all(loaded[key] == value for key, value in keys_of(tomllib.loads(path.read_text(encoding="utf-8"))))
    for episode in episodes(small(path, "scm.family=hybrid"), 10):
        graph, knobs = episode.omega["causal_graph"], episode.omega["scm"]["hybrid"]
        assert 3 <= knobs["effects"] <= 6 and graph["nodes"].count("causes") <= knobs["roots"] <= 2


def test_setting_one_weight_keeps_the_others():
    assert load_recipe("g1a", ["scm.family.gp=0"]).scm.family == load_recipe("g1a").scm.family | {"gp": 0}
    assert shares(load_recipe("g1b", ["scm.family.gp=1"]).scm.family)["hybrid"] == 0.5


def test_a_profile_leaves_the_other_settings_standing_in_any_order():
    settings = ["realism.counts.on=false", "realism.profile=low"]
    assert load_recipe("g2b", settings) == load_recipe("g2b", settings[::-1])
    assert not load_recipe("g2b", settings).realism.counts.on


def test_a_curriculum_can_be_added_and_removed():
    added = load_recipe("g2b", ["curriculum.schedule=cosine"])
    assert added.curriculum.realism == load_recipe("g2a").realism
    assert not load_recipe("g4", ["curriculum=false"]).ordered


@pytest.mark.parametrize("shape", [("rows=100000", "features=100"), ("rows=1000", "features=2000"), ("classes=100",)])
def test_large_shapes_are_admitted(shape):
    assert load_recipe("g2b", [f"shape.{setting}" for setting in shape]).shape != load_recipe("g2b").shape


def test_an_scm_too_large_for_its_rows_is_refused():
    with pytest.raises(FactoryError, match="768 hidden units are past the limit"):
        load_recipe("g1a", ["shape.rows=1000000", "shape.features=20", "scm.layered.width=256"])


@pytest.mark.parametrize(
    ("source", "setting", "message"),
    [
        ("g2bb", None, "unknown variant 'g2bb': did you mean 'g2b'"),
        (Path("graph"), None, "no recipe file graph: for the variant of that name, use --variant graph"),
        ("absent.toml", None, "cannot read the recipe absent.toml"),
        ("g2b", "realism.misingness.p=1", "'realism.misingness': did you mean 'missingness'"),
        ("g2b", "realism.missingness.rat=1", "did you mean 'rate'"),
        ("g2b", "missingness.on=false", "did you mean 'realism.missingness'"),
        ("g2b", "scm.family.hybird=1", "did you mean 'hybrid'"),
        ("g2b", "scm.family={mlp=0}", "at least one weight"),
        ("g2b", "realism.profile=hrad", "did you mean 'hard'"),
        ("g2b", "realism=hard", "set one of its keys: profile, "),
        ("g2b", "realism.missingness=false", "set one of its keys: on, p"),
        ("g2b", "realism.missingness.p=2", "realism.missingness.p: must be less than or equal to 1, not 2"),
        ("g2b", "scm.noise=nan", "scm.noise"),
        ("g2b", "scm.noise=true", "scm.noise"),
        ("g2b", "shape.rows=900:100", "shape.rows: the range 900:100 is reversed"),
        ("g2b", "shape.rows=1:2:3", "a range is one number, or two"),
        ("g2b", "shape.rows=8", "8 rows .* 10 classes"),
        ("g2b", "shape.rows=2000000", "less than or equal to 1000000"),
        ("g2b", "shape.rows=1000000", "past the limit of 20,000,000 cells"),
        ("g2b", "shape", "a setting is KEY=VALUE"),
        ("g2b", "name=../up", "recipe key name"),
        ("g1a", "realism.missingness.p=1", "realism.missingness is off.*realism.missingness.on=true"),
        ("g4", "curriculum.realism.volatility.p=1", "realism.volatility is off"),
        ("g1a", "curriculum.schedule=cosine", "every realism and shift module is off"),
        ("g2b", "extends=g1a", "use --variant"),
        ("g2b", "shape.block=true", "shape.block"),
        ("tabicl-v2", "realism.profile=hard", "takes only a shape"),
    ],
)
def test_bad_input_gets_one_clear_line(source, setting, message):
    with pytest.raises(FactoryError, match=message) as raised:
        load_recipe(source, [setting] if setting else [])
    assert "\n" not in str(raised.value)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b'extends = "mine.toml"', "extends itself"),
        (b"# nothing yet", "is empty"),
        (b"rows = ", "not valid TOML"),
        ('extends = "g2b"'.encode("utf-16"), "not UTF-8"),
        (b'extends = "g2b"\nrows = 100', "did you mean 'shape.rows'"),
        (b'extend = "g2b"', "did you mean 'extends'"),
        (b'extends = "g1a"\nshift.shortcut.p = 1', "shift.shortcut is off"),
    ],
)
def test_a_bad_file_is_refused_without_a_traceback(tmp_path, content, message):
    (tmp_path / "mine.toml").write_bytes(content)
    result = CliRunner().invoke(main, ["variants", str(tmp_path / "mine.toml")])
    assert result.exit_code == 1 and message in result.stderr and result.stderr.count("\n") == 1
