"""`factory reweight`: what it finds, what it leaves alone, and the file that it writes."""

import json
import sys
import tomllib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from joblib import parallel_config
from sklearn.ensemble import RandomForestClassifier

from factory.errors import FactoryError, UnmetRecipeError
from factory.prior.pipeline import generate
from factory.recipes import load_recipe, variant_names
from factory.recipes.writing import DerivedRecipe
from factory.study.evaluation.groups import settings_of
from factory.study.evaluation.models import open_model
from factory.study.reweighting.keys import ChanceKey, RangeKey, WeightsKey, keys_of
from factory.study.reweighting.regret import Split, compare_groups
from factory.study.reweighting.reweight import move_of, reweight
from factory.study.reweighting.trials import Trials, with_values
from manifests import open_release
from tests.study.learning import factory, refusal

LINEAR = "sklearn.linear_model:LogisticRegression"
# A line solves these tasks, unless the module folds the one feature that matters. A forest solves them either way.
CODE = """
import numpy as np
from factory.prior import Module, choice, fraction, mixture, register


def make(shape, rng):
    x = rng.uniform(0, 1, (shape.rows, shape.features))
    return x, x[:, 0] > 0.5 if shape.n_classes else x[:, 0]


@register
class Fold(Module):
    name = "fold"

    kind: str = choice("keep", "fold", "unused", default={"keep": 1, "fold": 1})
    kinds: dict[str, float] = mixture("keep", 'fo"ld\\n[shape]', default="keep")
    idle: float = fraction(default=(0, 1))

    def apply(self, table, draws):
        if self.kind == "fold" or max(self.kinds, key=self.kinds.get) != "keep":
            table.x[0] *= np.sign(draws.normal(1)[0])
"""
RECIPE = """
generator = "folding:make"
plugins = ["folding"]
shape = { rows = 60, features = 1, classes = 2, support = 0.5 }
realism.fold.on = true
"""


@pytest.fixture(scope="module")
def mine(tmp_path_factory):
    folder, search_path = tmp_path_factory.mktemp("reweight"), list(sys.path)
    (folder / "folding.py").write_text(CODE)
    (folder / "mine.toml").write_text(RECIPE)
    with parallel_config("sequential"):
        yield folder / "mine.toml"
    sys.path[:] = search_path


def content(recipe):
    return recipe.model_dump(exclude={"name", "description"})


def test_a_planted_weakness_gains_weight_and_the_recipe_builds(mine, tmp_path):
    out = tmp_path / "elsewhere" / "harder.toml"
    printed = factory("reweight", LINEAR, "--recipe", mine, "--episodes", 40, "--out", out)
    assert "realism.fold.kind: fold 50.0% → 66.7%" in printed
    assert "# realism.fold.kind: fold 50.0% → 66.7%" in out.read_text(encoding="utf-8")
    expected = with_values(load_recipe(mine), {"realism.fold.kind": {"keep": 0.333, "fold": 0.667}})
    assert content(load_recipe(out)) == content(expected)
    factory("build", "--recipe", out, "--n", 64, "--workers", 1, "--out", tmp_path / "release")
    kinds = [episode.omega["realism"]["fold"]["kind"] for episode in open_release(tmp_path / "release")]
    assert kinds.count("fold") > kinds.count("keep") > 0


def test_a_regressor_moves_a_mixture_which_omega_records_whole(mine, tmp_path):
    out, option = tmp_path / "harder.toml", 'fo"ld\n[shape]'
    settings = ["--set", "realism.fold.kind=keep", "--set", f"realism.fold.kinds={{keep=1, {json.dumps(option)}=1}}"]
    options = ["--task", "mixed", "--episodes", 40, "--max-factor", 3, "--json", "--out", out]
    report = json.loads(factory("reweight", "sklearn.linear_model:Ridge", "--recipe", mine, *settings, *options))
    assert [move["key"] for move in report["moves"]] == ["realism.fold.kinds"]
    assert [(row["task"], row["episodes"]) for row in report["results"]] == [("regression", 40)]
    recipe = load_recipe(out)
    assert recipe.realism.fold.kinds == {"keep": 0.25, option: 0.75}
    assert recipe.shape == load_recipe(mine, ["shape.task=mixed"]).shape


def test_the_forest_itself_moves_nothing(mine):
    result = reweight(open_model(RandomForestClassifier(random_state=0)), load_recipe(mine), 28)
    assert result.comparisons
    assert {(each.regret, each.pull) for each in result.comparisons} == {(0, 0)}
    assert result.moves == []


class InProcess:
    """Stands in for the pool. It refuses the recipes that `unmet` picks."""

    def __init__(self, unmet=lambda recipe: False):
        self.unmet = unmet

    def submit(self, function, *arguments):
        self.call = lambda: function(*arguments)
        self.recipe = arguments[0]
        return self

    def result(self):
        if self.unmet(self.recipe):
            raise UnmetRecipeError("cannot be met")
        return self.call()


def test_each_trial_is_in_the_groups_that_it_is_counted_in():
    recipe = load_recipe("g4", ["shape.rows=60", "shape.features=3:6", "scm.family={ mlp = 1, gp = 1, graph = 1 }"])
    trials = Trials(recipe, ["classification", "regression"], 12, 0, InProcess())
    checked = set()
    for episode in trials:
        settings, task = settings_of(episode), "classification" if episode.n_classes else "regression"
        assert task == ["classification", "regression"][episode.index % 2]
        for key in [key for key in trials.keys[task] if key.was_read(settings) and not key.name.startswith("target")]:
            label = trials.assigned[episode.index][key.name]
            value = key.groups()[label].value
            if isinstance(key, ChanceKey):
                assert (key.name.removesuffix(".p") in settings) == (label == "on")
            elif isinstance(key, RangeKey):
                assert value[0] - 1e-6 <= np.min(settings[key.name]) <= np.max(settings[key.name]) <= value[1] + 1e-6
            else:
                assert settings.get(key.name) == label or settings[f"{key.name}.{label}"] >= 0.75
            checked.add(key.name)
    assert {"scm.family", "scm.noise", "scm.graph.nodes", "scm.graph.functions", "shift.covariate.p"} <= checked


def test_settings_that_quality_control_refuses_are_assigned_again(mine):
    recipe = load_recipe(mine)
    trials = Trials(recipe, ["regression"], 8, 0, InProcess(lambda trial: trial.realism.fold.kind["fold"]))
    assert {episode.omega["realism"]["fold"]["kind"] for episode in trials} == {"keep"}
    assert {labels["realism.fold.kind"] for labels in trials.assigned.values()} == {"keep"}
    with pytest.raises(FactoryError, match="cannot be met"):
        Trials(recipe, ["regression"], 8, 0, InProcess(lambda trial: True))[0]


def test_trials_are_not_the_tasks_of_a_release_with_their_seed(mine):
    recipe = load_recipe(mine)
    assert not np.array_equal(Trials(recipe, ["classification"], 1, 0, InProcess())[0].y, generate(recipe, 0, 0)[0].y)


def splits(rng, episodes=400, keys=12, effect=0.0):
    """Skewed regrets, over keys with common and rare options. `effect` is added to option 0 of key 0."""
    labels = rng.choice(4, (keys, episodes), p=[0.45, 0.35, 0.15, 0.05]).astype(str)
    regrets = rng.exponential(1, episodes) * np.where(labels[1] == "3", 2, 1) - (labels[1] == "3")
    regrets += effect * (labels[0] == "0")
    return [Split("classification", f"key{number}", own, regrets) for number, own in enumerate(labels)]


def test_noise_seldom_moves_anything_however_many_groups_are_compared():
    rng = np.random.default_rng(0)
    alarms = sum(any(each.pull for each in compare_groups(splits(rng))) for _ in range(200))
    assert alarms <= 0.05 * 200


def test_a_move_grows_from_nothing_with_the_evidence():
    pulls = [compare_groups(splits(np.random.default_rng(1), 4000, effect=size))[0].pull for size in (0.05, 0.2, 3)]
    assert pulls[0] == 0 < pulls[1] < 0.2 / 0.25 < pulls[2] == 1


def test_a_group_of_few_episodes_is_not_compared():
    labels = np.array(["rare"] * 9 + ["common"] * 100)
    assert compare_groups([Split("regression", "key", labels, (labels == "rare") * 1.0)]) == []


def test_tasks_that_disagree_cancel():
    labels = np.array(["on", "off"] * 20)
    found = [Split(task, "key", labels, (labels == weak) * 1.0) for task, weak in [("a", "on"), ("b", "off")]]
    assert move_of(ChanceKey("key", 0.2, None), compare_groups(found), 2).after == 0.2
    assert move_of(ChanceKey("key", 0.2, None), compare_groups(found[:1]), 2).after == 0.333


FACTORS = st.floats(0.1, 10)


@given(st.lists(st.tuples(st.floats(1e-6, 1e6), FACTORS), min_size=2, max_size=8))
def test_no_option_vanishes_and_none_appears(options):
    weights, factors = ({str(name): pair[side] for name, pair in enumerate(options)} for side in (0, 1))
    after = WeightsKey("key", weights | {"absent": 0}, None, 1).reweighted(factors)
    assert after.keys() == weights.keys()
    assert min(after.values()) > 0
    assert after["0"] / after["1"] == pytest.approx(weights["0"] * factors["0"] / weights["1"] / factors["1"], rel=0.02)


@given(st.floats(1e-4, 1 - 1e-4), FACTORS)
def test_a_module_stays_optional(chance, factor):
    assert 0 < ChanceKey("key", chance, None).reweighted({"on": factor}) < 1


@given(st.sampled_from([st.integers(1, 300), st.floats(1e-5, 1e3)]), st.booleans(), FACTORS, st.data())
def test_a_range_only_shortens_its_lighter_half(numbers, logarithmic, factor, data):
    low, high = sorted(data.draw(st.lists(numbers, min_size=2, max_size=2, unique=True)))
    key = RangeKey("key", (low, high), None, logarithmic)
    (_, lower), (label, upper) = key.groups().items()
    start, end = key.reweighted({label: factor})
    assert low <= start <= lower.value[1] <= upper.value[0] <= end <= high
    assert end == high if factor >= 1 else start == low
    assert {type(start), type(end)} == {type(low)}


def test_ranges_are_halved_and_shortened_on_the_scale_that_they_are_drawn_on():
    recipe = load_recipe("g1a", ["scm.noise=0.01:1", "target.imbalance=1:3", "scm.var.order=1:8"])
    keys = {key.name: key for key in keys_of(recipe, "classification")}
    assert keys["scm.noise"].reweighted({"0.1 to 1.0": 2}) == (0.0316, 1)
    assert keys["target.imbalance"].reweighted({"1.0 to 2.0": 2}) == (1, 2.5)
    assert keys["scm.var.order"].reweighted({"5 to 8": 2}) == (3, 8)
    assert keys["scm.graph.nodes"].reweighted({"2 to 7": 2}) == (2, 16)


@pytest.mark.parametrize("variant", [name for name in variant_names() if load_recipe(name).scm])
def test_any_variant_loads_with_every_key_moved(variant, tmp_path):
    file = DerivedRecipe(tmp_path / "moved.toml", variant, [])
    values = {key.name: key.reweighted({min(key.groups()): 2}) for key in keys_of(file.base, "classification")}
    file.write(values, [])
    recipe = load_recipe(file.path)
    assert content(recipe) == content(with_values(file.base, values)) != content(file.base)
    assert recipe.shape == file.base.shape


@pytest.mark.parametrize(
    ("variant", "settings"),
    [
        ("g1a", ["shape=stage2", "shape.features=1:50", "scm.family.tree=0"]),
        ("g2b", ["realism.missingness={ p = 0.1 }", "realism.profile=low", "shift.covariate.on=true"]),
        ("g2b", ["curriculum.schedule=cosine", "curriculum.realism.profile=low"]),
        ("g4", ["curriculum.horizon=10", "curriculum=false", 'description="a\\n\\"b"']),
    ],
)
def test_the_file_holds_the_settings_of_the_command_line(variant, settings, tmp_path):
    DerivedRecipe(tmp_path / "mine.toml", variant, settings).write({}, [])
    assert content(load_recipe(tmp_path / "mine.toml")) == content(load_recipe(variant, settings))


def test_users_text_stays_text(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (folder := tmp_path / 'a "b"\n').mkdir()
    (folder / "graph").write_text('extends = "g1b"')  # a file, though it is named like a variant
    for out, extends in [(tmp_path / "one.toml", 'a "b"\n/graph'), (folder / "two.toml", "./graph")]:
        DerivedRecipe(out, folder / "graph", []).write({}, ['model\nplugins = ["x"]\r\x7f\udcff'])
        assert tomllib.loads(out.read_text(encoding="utf-8")) == {"extends": extends}
        assert content(load_recipe(out)) == content(load_recipe("g1b"))


def test_no_file_is_replaced_even_if_it_appears_during_the_scoring(tmp_path):
    file = DerivedRecipe(out := tmp_path / "mine.toml", "g1a", [])
    out.write_text("mine")
    with pytest.raises(FileExistsError):
        file.write({}, [])
    assert "exists: remove it" in refusal("reweight", LINEAR, "--out", out)
    assert out.read_text() == "mine"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--variant", "tabicl-v2"], "tabicl-v2 has nothing to reweight"),
        (["--task", "regression"], "makes no such episodes: add --task classification"),
        (["--episodes", 19], "at least 20 episodes"),
        (["--max-factor", 1], "above 1"),
        (["--max-factor", "nan"], "above 1"),
        (["--out", "what?.toml"], "recipe key name"),
    ],
)
def test_a_bad_request_is_refused_before_any_scoring(arguments, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert message in refusal("reweight", LINEAR, "--out", "mine.toml", *arguments)
    assert not list(tmp_path.iterdir())
