"""A user's function as the generator."""

import builtins
import sys

import numpy as np
import pytest

from factory.errors import FactoryError
from factory.prior.pipeline import generate
from factory.recipes import load_recipe
from manifests.invariants import content_digest, violation
from tests.prior.helpers import EVERY_MODULE, episodes


def make(body=""):
    return f"""
made = []

def make(shape, rng):
    x = 1e6 * rng.standard_normal((shape.rows, shape.features))
    y = rng.integers(shape.n_classes, size=shape.rows) if shape.n_classes else 1e6 * rng.standard_normal(shape.rows)
    {body}
    made.append((shape, x, y))
    return x, y
"""


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_its_table_is_stored_as_it_was_made(lab, task):
    recipe = load_recipe(lab.write(make("x[:, 0] = 1")).generator(), [f"shape.task={task}"])
    episode = generate(recipe, 0, 5)[0]
    shape, x, y = __import__(lab.name).made[-1]
    assert tuple(shape) == (60, 6, episode.n_support, episode.n_classes)
    assert np.array_equal(episode.x, x.astype(np.float32)) and np.array_equal(episode.y, y.astype(episode.y.dtype))
    assert violation(episode) is None


def test_nan_is_a_missing_cell_imputed_from_the_support(lab):
    body = "x[::3, 1] = np.nan; x[: shape.n_support, 2] = np.nan"
    episode = generate(load_recipe(lab.write(make(body)).generator()), 0, 0)[0]
    x = __import__(lab.name).made[-1][1]
    assert np.array_equal(episode.missing, np.isnan(x))
    assert episode.imputation[:3] == ("none", "mean", "constant")
    assert episode.x[::3, 1] == pytest.approx(np.nanmean(x[: episode.n_support, 1]), rel=1e-5)


@pytest.mark.parametrize(
    "body",
    [
        "x, y = x.tolist(), (y > 0).tolist()",
        "x = np.ma.masked_array(np.nan_to_num(x, nan=5), np.isnan(x))",
        "import pandas as pd; x, y = pd.DataFrame(x).astype({0: bool, 1: 'Float64'}), pd.Series(y)",
        "import torch; x, y = torch.tensor(x, requires_grad=True), torch.tensor(y)",
    ],
)
def test_lists_masked_arrays_frames_and_tensors_give_the_episode_that_arrays_do(lab, body):
    plain = "x[:, 0] = x[:, 0] > 0; x[::3, 1] = np.nan"
    recipes = (
        load_recipe(lab.write(make(code)).generator(), ["shape.classes=2"]) for code in (plain, f"{plain}; {body}")
    )
    first, second = (content_digest(generate(recipe, 0, 0)[0]) for recipe in recipes)
    assert first == second


def test_the_episode_during_which_torch_is_first_imported_is_seeded_like_any_other(lab, monkeypatch):
    monkeypatch.setattr(builtins, "loaded_torch", pytest.importorskip("torch"), raising=False)
    body = (
        "with seeded_globals(rng): x[0] = __import__('sys').modules.setdefault('torch', loaded_torch).rand(6).numpy()"
    )
    recipe = load_recipe(lab.write(make(body)).generator())
    usual = content_digest(generate(recipe, 0, 0)[0])
    monkeypatch.delitem(sys.modules, "torch")
    assert content_digest(generate(recipe, 0, 0)[0]) == usual


def test_unused_classes_leave_no_gap_and_a_class_without_support_is_drawn_again(lab):
    body = "y = 2 * (y > 0); y[-1] = 1 if rng.random() < 0.5 else 0"
    recipe = load_recipe(lab.write(make(body)).generator(), ["shape.classes=3"])
    outcomes = [generate(recipe, 0, index) for index in range(12)]
    assert all(set(episode.y) == {0, 1} and episode.n_classes == 2 for episode, _ in outcomes)
    assert {reason for _, reasons in outcomes for reason in reasons} == {"collapsed_class"}


def test_every_module_can_be_laid_over_it(lab):
    path = lab.write(make("x[::4, :3] = np.nan")).generator()
    made = episodes(load_recipe(path, [*EVERY_MODULE, "shape.task=mixed", "shape.block=1"]), 30)
    assert not any(map(violation, made))
    assert all("shortcut" in episode.omega["shift"] and episode.missing.any() for episode in made)
    assert len({kind for episode in made for kind in episode.column_types}) > 2


def test_code_that_draws_from_global_state_can_be_wrapped(lab):
    body = "with seeded_globals(rng): x += np.random.rand() + random.random()"
    recipe = load_recipe(lab.write(make(body)).generator())
    first, again, other = (content_digest(generate(recipe, 0, index)[0]) for index in (0, 0, 1))
    assert first == again != other


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("x = x.T", r"x has the shape \(6, 60\), and should have \(60, 6\)"),
        ("y = y[:, None]", r"y has the shape \(60, 1\)"),
        ("x[0, 0] = np.inf", "x holds an infinite value"),
        ("x[0, 0] = 1e300", "x holds an infinite value, or one too large for float32"),
        ("x = x.astype(str)", "x holds values of type"),
        ("y = y + 0.5", r"y holds \d.5, and should hold the classes"),
        ("y = y - 1", "y holds -1, and should hold the classes"),
        ("y = y * np.nan", "y holds NaN"),
        ("return x", "it returned a ndarray, and should return the pair x, y"),
        ("raise ValueError('two\\nlines')", r"ValueError: two lines \(lab\d+.py, line 11\)$"),
        ("np.random.seed(len(made))", "it used the global random state of numpy.random"),
        ("import torch; x += torch.rand(1).item()", "it used the global random state of torch"),
        ("x[0, 0] = len(made)", "one seed gave two different episodes"),
    ],
)
def test_a_faulty_function_is_named_with_the_episode(lab, body, message):
    with pytest.raises(FactoryError, match=f"^the generator {lab.name}:make failed on episode 9: {message}"):
        generate(load_recipe(lab.write(make(body)).generator()), 0, 9)


def test_a_misspelt_function_gets_a_suggestion(lab):
    with pytest.raises(FactoryError, match="has no function 'mak': did you mean 'make'"):
        load_recipe(lab.write(make()).recipe('generator = "LAB:mak"')).maker.check_installed()
