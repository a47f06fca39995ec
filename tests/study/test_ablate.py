import importlib.util
import json
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from factory import evaluate
from factory.build.provenance import generator_identity
from factory.recipes import load_recipe, recipe_toml
from factory.study.ablation import workspace as workspace_module
from factory.study.ablation.ablate import Ablation
from factory.study.ablation.arms import plan_arms
from factory.study.ablation.comparison import paired
from factory.study.ablation.workspace import Workspace
from factory.study.presets import PRESETS, with_changes
from factory.study.training.checkpoint import Checkpoint
from tests.study.learning import PROTOCOL, TINY, TINY_OPTIONS, factory, invoke, refusal, table, write_tables
from tests.support import write_release

PRIOR = "tabpfn-v1"
RUNTIME = {"device": "cpu", "precision": "float32"}


def written(folder, pattern):
    return {path: path.stat().st_mtime_ns for path in folder.rglob(pattern)}


@pytest.fixture
def builds(monkeypatch):
    """Replaces the prior with random episodes, and lists the sizes that were asked of it."""
    sizes = []

    def build(recipe, n, folder, seed, workers):
        sizes.append(n)
        write_release(folder, n, seed=seed, name=recipe.name)

    monkeypatch.setattr(workspace_module, "build_release", build)
    return sizes


def test_an_ablation_pairs_its_entries_and_repeats_no_work(tmp_path):
    real, out = write_tables(tmp_path / "real", table("a"), table("b", 2), table("c", 0)), tmp_path / "out"
    arguments = ["ablate", PRIOR, f"{PRIOR}@2", "--steps=4", "--seeds=2", "--rows=32", "--cuts=1", *TINY_OPTIONS]
    arguments += ["--real", real, "--out", out, "--workers=1"]
    report = json.loads(factory(*arguments, "--tables=a", "--json"))
    whole, half = report["runs"].values()
    assert report["shape"] == {"rows": [32, 32], "features": [3, 12], "support": [0.5, 0.8]}
    assert (whole["episodes"], half["episodes"]) == (16, 8)
    assert whole["releases"] == half["releases"]
    assert len({*whole["releases"]}) == 2
    checkpoints = [Checkpoint.load(path) for path in out.rglob("checkpoint.pt")]
    assert sorted((one.step, one.training.seed) for one in checkpoints) == [(2, 0), (2, 1), (4, 0), (4, 1)]

    [result] = report["results"]
    baseline, other = result["entries"].values()
    assert baseline["difference"] is None
    gaps = np.subtract(other["by_seed"]["roc_auc"], baseline["by_seed"]["roc_auc"])
    assert other["difference"]["roc_auc"]["mean"] == pytest.approx(gaps.mean())
    alone = factory("evaluate", half["checkpoints"][1], "--real", real, "--tables=a", "--no-references", "--json")
    assert json.loads(alone)["results"][0]["mean"]["learner"]["roc_auc"] == other["tables"]["a"]["roc_auc"][1]

    assert other["difference"]["log_loss"]["over_seeds"] is not None
    assert result["split"] == {"rest": {"tables": ["a"], "entries": result["entries"]}}
    assert [point["step"] for point in baseline["curve"]] == [1, 2, 3, 4]
    assert baseline["curve"][-1]["mean"] == baseline["mean"]  # there is one cut, which the curve has too
    halfway = Checkpoint.load(Path(whole["checkpoints"][1]).with_name("step-2.pt"))
    assert halfway.losses == Checkpoint.load(Path(whole["checkpoints"][1])).losses[:2]
    alone = evaluate(Path(whole["checkpoints"][1]).with_name("step-2.pt"), real, tables="a", references=False)
    assert alone.results[0]["mean"]["learner"]["log_loss"] == baseline["curve"][1]["by_seed"]["log_loss"][1]

    before = written(out, "*.pt") | written(out, "*.parquet")
    (tmp_path / "both.txt").write_bytes(b"\xef\xbb\xbfa\r\nb\r\n\r\n")
    printed = factory(*arguments, "--stressed", "--tables=b", f"--tables=@{tmp_path / 'both.txt'}")
    assert printed.count(f"Δ is a prior's score minus that of {PRIOR}") == 2 * 4
    assert "Classification, shortcut: 2 tables" in printed
    assert written(out, "*.pt") | written(out, "*.parquet") == before

    before = written(out, "*.json")
    assert "Left out, since their task is not classification: c\n" in invoke(*arguments, "--tables=a,c").stderr
    assert json.loads(factory(*arguments, "--tables=a", "--json")) == report
    assert written(out, "*.json") == before


def test_two_ablations_may_share_a_folder_at_the_same_time(tmp_path):
    training = with_changes(PRESETS["nano"].training, **TINY, steps=2)
    arms, _ = plan_arms([PRIOR], ["shape.task=regression"], {"rows": "40", "features": "3"}, training, None)
    ablation = Ablation(Workspace(tmp_path), [table(n_classes=0)], PROTOCOL, ["plain"])
    with ThreadPoolExecutor(2) as threads:
        [one], [other] = threads.map(lambda _: list(ablation.run(arms, [0], workers=1)), range(2))
    assert one.scores == other.scores
    assert one.scores["plain"]["table"].keys() == {"r2", "rmse"}
    assert len(written(tmp_path, "checkpoint.pt")) == len(written(tmp_path, "*.parquet")) == 1


def test_a_release_is_extended_and_its_first_episodes_keep_their_run(tmp_path, builds):
    workspace, recipe, training = Workspace(tmp_path), load_recipe("g1a"), PRESETS["quick"].training
    data = [workspace.training_data(workspace.release(recipe, 0, n, 1), n) for n in (16, 32, 16)]
    runs = [workspace.run_folder(one, training, RUNTIME) for one in data]
    assert builds == [16, 32]
    assert runs[0] == runs[2] != runs[1]
    assert workspace.run_folder(data[0], with_changes(training, rate=1), RUNTIME) not in runs


def test_an_edited_recipe_file_is_not_served_its_old_release(tmp_path):
    path, folders = tmp_path / "mine.toml", set()
    for settings in ([], ["realism.missingness.on=false"], ["shape.rows=100"]):
        path.write_text(recipe_toml(load_recipe("g2b", settings)), "utf-8")
        folders.add(Workspace(tmp_path).release_folder(load_recipe(str(path)), 0).parent)
    assert len(folders) == 3


@pytest.mark.parametrize(
    ("variant", "keep", "expected"), [("g1a", False, [8, 8]), ("g1a", True, [8]), ("tabicl-v2", False, [8, 8])]
)
def test_edited_code_rebuilds_releases_but_equal_episodes_keep_their_run(
    tmp_path, monkeypatch, builds, variant, keep, expected
):
    workspace, recipe = Workspace(tmp_path, keep), load_recipe(variant)
    first = workspace.training_data(workspace.release(recipe, 0, 8, 1), 8)
    edited = generator_identity(recipe).model_copy(update={"source_digest": "edited"})
    monkeypatch.setattr(workspace_module, "generator_identity", lambda _: edited)
    assert workspace.training_data(workspace.release(recipe, 0, 8, 1), 8).digest == first.digest
    assert builds == expected
    shutil.rmtree(tmp_path / "releases")
    assert workspace.training_data(workspace.release(recipe, 1, 8, 1), 8).digest != first.digest


def test_a_kept_score_serves_only_the_same_table_protocol_condition_and_step(tmp_path):
    one, kept = table(), partial(Workspace(tmp_path).score_file, tmp_path)
    kept(PROTOCOL, "plain", 8).put(one, [{"roc_auc": 0.75}])
    assert kept(PROTOCOL, "plain", 8).get(table()) == [{"roc_auc": 0.75}]
    assert kept(PROTOCOL, "plain", 8).get(replace(one, x=one.x + 1)) is None
    assert kept(PROTOCOL, "plain", 8).get(replace(one, n_classes=0)) is None
    for other in ("shift", 8), ("plain", 4), ("plain", 8, 3):
        assert kept(PROTOCOL, *other).get(one) is None
    for name, value in PROTOCOL:
        assert kept(with_changes(PROTOCOL, **{name: value + 1}), "plain", 8).get(one) is None


def recipe_file(path, text):
    path.write_text(f'extends = "{PRIOR}"\n{text}\n')
    return str(path)


def test_a_recipes_own_size_holds_for_every_prior_unless_an_option_says_otherwise(tmp_path):
    recipe_file(tmp_path / "base.toml", "shape = { rows = [40, 50], classes = 2 }")
    (tmp_path / "mine.toml").write_text('extends = "base.toml"\nshape.features = "4:5"\n')
    mine, quick = f"{tmp_path / 'mine.toml'}@7", PRESETS["quick"]
    for settings, rows in ([], (40, 50)), (["shape.rows=64"], (64, 64)):
        arms, deciding = plan_arms(["g1a", mine], settings, quick.sizes, quick.training, None)
        shapes = [arm.recipe.shape for arm in arms]
        assert {(shape.rows, shape.features, shape.support) for shape in shapes} == {(rows, (4, 5), (0.5, 0.8))}
        assert [shape.classes for shape in shapes] == [(2, 10), (2, 2)]
        assert deciding == dict.fromkeys(["features"] if settings else ["rows", "features"], mine)


def test_recipes_of_different_sizes_are_refused_until_one_is_chosen(tmp_path):
    a, same, b = (
        recipe_file(tmp_path / f"{name}.toml", f"shape.rows = {rows}")
        for name, rows in [("a", 40), ("same", [40, 40]), ("b", 80)]
    )
    assert f"shape.rows (40 in {a}, 80 in {b})" in refusal("ablate", a, "g1a", b, "--out", tmp_path / "out")
    quick = PRESETS["quick"]
    for labels, settings in ([a, same], []), ([a, b], ["shape.rows=40"]):
        arms, _ = plan_arms(labels, settings, quick.sizes, quick.training, None)
        assert [arm.recipe.shape.rows for arm in arms] == [(40, 40)] * 2


def test_intervals_are_those_of_a_paired_t_test():
    ours, theirs = np.random.default_rng(0).random((2, 3, 10))
    difference = paired(ours, theirs)
    for key, axis in (("over_seeds", 1), ("over_tables", 0)):
        expected = stats.ttest_rel(ours.mean(axis), theirs.mean(axis)).confidence_interval()
        assert difference[key] == pytest.approx(list(expected))
    assert paired(ours[:1], theirs[:1])["over_seeds"] is None


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["g1z"], "g1z"),
        (["g1a@0"], "steps"),
        (["g1a", "--episodes=2"], "fewer than one batch"),
        (["g1a", "--rows=100000"], "past this learner's limits"),
        (["g1a", "--rows=100000", "--set=shape.rows=200000"], "100,000 rows"),
        (["g1a", "--rows="], "shape.rows"),
        (["g1a", "--task=regression", "--tables=iris"], "trained for regression"),
        (["g1a", "--tables=nothing"], "no table 'nothing'"),
        (["g1a", "--time-ordered"], "not in time order"),
    ],
)
def test_a_bad_request_is_refused_before_any_work(tmp_path, arguments, cause):
    assert cause in refusal("ablate", *arguments, "--out", tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_list_of_tables_in_another_encoding_is_refused_as_such(tmp_path):
    (tmp_path / "list.txt").write_text("iris\n", "utf-16")
    assert "list.txt is not UTF-8" in refusal("ablate", "g1a", f"--tables=@{tmp_path / 'list.txt'}")


def test_a_missing_extra_or_a_table_that_cannot_be_scored_is_refused_before_any_work(tmp_path, monkeypatch):
    find = importlib.util.find_spec
    monkeypatch.setattr(
        importlib.util, "find_spec", lambda name, *more: None if name == "tabicl" else find(name, *more)
    )
    real = write_tables(tmp_path / "real", replace(table("lonely", 2), y=(np.arange(300) == 0).astype(int)))
    assert "pip install 'episode-factory[baselines]'" in refusal(
        "ablate", "g1a", "tabicl-v2", "--out", tmp_path / "out"
    )
    assert "lonely cannot be scored" in refusal("ablate", "g1a", "--real", real, "--out", tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_every_preset_can_be_chosen():
    assert f"[{'|'.join(PRESETS)}]" in factory("ablate", "--help")


@pytest.mark.parametrize("command", ["ablate", "probe", "report"])
def test_a_base_install_is_told_of_the_one_extra_that_is_enough(command, monkeypatch):
    for module in ("pandas", "torch", "jinja2"):
        monkeypatch.setitem(sys.modules, module, None)
    assert "pip install 'episode-factory[study]'" in refusal(command, __file__)
