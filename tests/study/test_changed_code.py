"""Nothing that is kept may outlive the code that made it, and a checkpoint outlives any change that leaves it alone."""

import ast
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from joblib import parallel_config

from factory.errors import FactoryError
from factory.study import identity
from factory.study.ablation.run import Run, runtime_of
from factory.study.ablation.workspace import Workspace
from factory.study.learners import quick
from factory.study.presets import PRESETS
from factory.study.training.checkpoint import Checkpoint
from factory.study.training.data import TrainingData, content_digest
from manifests import open_release
from tests.study.learning import PROTOCOL, TINY_OPTIONS, factory, invoke, refusal, table, train_tiny, write_tables
from tests.support import write_release

FIXTURES = Path(__file__).parents[1] / "fixtures"
DATA, TRAINING = TrainingData(None, 8, "episodes"), PRESETS["quick"].training


@pytest.fixture
def source(tmp_path, monkeypatch):
    """A copy of the source, which the digests then read."""
    for package in "factory", "loaders":
        shutil.copytree(identity.ROOT / package, tmp_path / "source" / package)
    monkeypatch.setattr(identity, "ROOT", tmp_path / "source")
    return tmp_path / "source"


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new, 1))


def kept_names(folder):
    """The run's folder, and whether a score that was put there earlier is served."""
    workspace = Workspace(folder)
    run = workspace.run_folder(DATA, TRAINING, runtime_of(torch.device("cpu")))
    scores = workspace.score_file(run, PROTOCOL, "plain", TRAINING.steps)
    served = scores.get(table()) is not None
    scores.put(table(), [{"roc_auc": 0.75}])
    return run, served


@pytest.mark.parametrize(
    ("file", "old", "new", "same_run", "same_scores"),
    [
        ("factory/study/learners/quick.py", "LABEL_SCALE = 0.1", "LABEL_SCALE = 0.2", False, False),
        ("factory/study/training/optimiser.py", "MOMENTUM = 0.95", "MOMENTUM = 0.9", False, False),
        ("loaders/order.py", "WINDOW_SHARDS = ", "WINDOW_SHARDS = 1 + ", False, False),
        ("factory/prior/streams.py", "PCG64", "Philox", False, False),
        ("factory/study/scoring/cuts.py", "MISSING_SHARE = 0.25", "MISSING_SHARE = 0.5", True, False),
        ("factory/study/learners/quick.py", '"""The small', '# A remark.\n\n"""Our small', True, True),
        ("factory/study/scoring/cuts.py", "MISSING_SHARE = 0.25", "MISSING_SHARE = (0.25)  # a quarter", True, True),
        ("factory/study/report/gallery.py", "DOTS = 400", "DOTS = 500", True, True),
    ],
)
def test_an_edit_discards_just_what_it_can_change(source, tmp_path, file, old, new, same_run, same_scores):
    before, _ = kept_names(tmp_path)
    edit(source / file, old, new)
    after, served = kept_names(tmp_path)
    assert (after == before, served) == (same_run, same_scores)


@pytest.mark.parametrize("library", ["torch", "numpy"])
def test_another_version_of_a_library_discards_the_run(tmp_path, monkeypatch, library):
    before, _ = kept_names(tmp_path)
    version = identity.metadata.version
    monkeypatch.setattr(identity.metadata, "version", lambda name: "0.1" if name == library else version(name))
    assert kept_names(tmp_path)[0] != before


def test_another_precision_or_kind_of_device_has_a_run_of_its_own(tmp_path, monkeypatch):
    runtimes = [{"device": "cuda", "precision": "bfloat16"}]
    for native, precision in (True, "bfloat16"), (False, "float32"):
        monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda native=native: native)
        runtimes.append(runtime_of(torch.device("cpu")))
        assert runtimes[-1] == {"device": "cpu", "precision": precision}
    assert len({Workspace(tmp_path).run_folder(DATA, TRAINING, runtime) for runtime in runtimes}) == 3


def test_equal_episodes_in_another_order_do_not_share_a_run(tmp_path, monkeypatch):
    release, digests = open_release(write_release(tmp_path, 32)), []
    for ramp in 0, 8, 16, 32:
        monkeypatch.setattr(type(release), "ramp", ramp)
        digests.append(content_digest(release, 16))
    assert len(set(digests)) == 3
    assert digests[2] == digests[3]  # both read all 16 in order


def test_the_digests_cover_all_that_training_and_scoring_import():
    # Each of these decides nothing, or reaches the key by value: as settings, episodes, tables or the class count.
    by_value = ("factory.errors", "factory.prior.shapes", "manifests", "pydantic")
    by_value += ("scipy.special",)  # for intervals, which are not kept
    by_value += tuple(f"factory.study.{name}" for name in ("files", "identity", "presets", "tables"))

    def imports(paths):
        nodes = [node for path in paths for node in ast.walk(ast.parse(path.read_bytes()))]
        names = {node.module for node in nodes if isinstance(node, ast.ImportFrom)}
        return names | {alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names}

    def uncovered(start, parts):
        covered = tuple(part.removesuffix(".py").replace("/", ".") for part in parts)
        outside, seen, waiting = set(), set(), {start}
        while waiting:
            seen.add(name := waiting.pop())
            if name.startswith(covered):
                path = identity.ROOT / name.replace(".", "/")
                waiting |= imports([path / "__init__.py" if path.is_dir() else path.with_suffix(".py")]) - seen
            elif not name.startswith(by_value + identity.LIBRARIES):
                outside.add(name.partition(".")[0] if name.partition(".")[0] in sys.stdlib_module_names else name)
        return outside - sys.stdlib_module_names

    assert not uncovered("factory.study.training.train", identity.TRAINING_SOURCE)
    for name in "metrics", "predict":
        assert not uncovered(f"factory.study.scoring.{name}", identity.TRAINING_SOURCE + identity.SCORING_SOURCE)


def test_an_ablation_scores_again_after_an_edit_to_the_scoring_and_does_not_retrain(source, tmp_path):
    (tmp_path / "mine.toml").write_text('extends = "tabpfn-v1"\nshape.rows = 32\n')
    arguments = ["ablate", "mine.toml", "--seeds=1", "--steps=2", "--cuts=1", "--workers=1", "--json", *TINY_OPTIONS]
    arguments += ["--real", write_tables(tmp_path / "real", table())]

    def ablate():
        command = [sys.executable, "-c", "from factory.cli import main; main()", *map(str, arguments)]
        paths = os.pathsep.join([str(source), *sys.path])
        done = subprocess.run(
            command, cwd=tmp_path, env=os.environ | {"PYTHONPATH": paths}, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        assert "--rows 32 (from mine.toml) --features 3:12" in done.stderr
        [checkpoint] = tmp_path.rglob("checkpoint.pt")
        return json.loads(done.stdout)["results"][0]["entries"]["mine.toml"]["mean"], checkpoint.stat().st_mtime_ns

    scores, trained = ablate()
    edit(source / "factory/study/scoring/metrics.py", "(2 * len(negatives))", "(4 * len(negatives))")
    assert ablate() == (scores | {"roc_auc": scores["roc_auc"] / 2}, trained)


def test_an_edit_during_an_ablation_is_not_filed_under_the_earlier_code(tmp_path):
    earlier = Workspace(tmp_path, training_code=identity.training_code() | {"factory/study/learners": "earlier"})
    with pytest.raises(FactoryError, match=r"^factory/study/learners changed while the ablation was running"):
        Run(None, None, earlier, PROTOCOL)


def stop_at(step):
    def stop(checkpoint):
        if checkpoint.step == step:
            raise KeyboardInterrupt

    return {"on_step": stop, "save_every": 0}


def test_train_goes_on_under_changed_code_only_when_told_to(source, tmp_path):
    release, path = write_release(tmp_path / "release", 8), tmp_path / "model.pt"
    with pytest.raises(KeyboardInterrupt):
        train_tiny(release, path, steps=3, hooks=stop_at(1))
    arguments = "train", release, "--steps=3", "--out", path, *TINY_OPTIONS
    edit(source / "factory/study/training/optimiser.py", "MOMENTUM = 0.95", "MOMENTUM = 0.9")
    assert "before a change to factory/study/training:" in refusal(*arguments)
    assert "Resumed after step 1" in invoke(*arguments, "--allow-changed-code").stderr
    assert "finished already" in invoke(*arguments).stderr
    edit(source / "loaders/order.py", "WINDOW_SHARDS = ", "WINDOW_SHARDS = 1 + ")
    assert "before a change to loaders:" in refusal(*arguments)


@pytest.mark.parametrize(("name", "value"), [("GROUP", 2), ("standardise", lambda values, _: values)])
def test_weights_are_not_scored_by_a_learner_that_would_misread_them(tmp_path, monkeypatch, name, value):
    train_tiny(write_release(tmp_path / "release", 8), tmp_path / "model.pt", steps=1)
    monkeypatch.setattr(quick, name, value)
    for command in "evaluate", "probe":
        assert "the learner's code has changed" in refusal(command, tmp_path / "model.pt")


def test_a_checkpoint_from_a_later_version_says_so(tmp_path):
    torch.save({"study_version": 99}, tmp_path / "model.pt")
    assert "newer Episode Factory" in refusal("evaluate", tmp_path / "model.pt")


@pytest.mark.parametrize("preset", ["quick", "nano"])
def test_a_checkpoint_of_format_1_scores_probes_and_resumes_as_it_did(tmp_path, monkeypatch, preset):
    """Version 0.1.0 stopped each after 3 of 8 steps in float32, and gave the expected figures."""
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)
    expected = json.loads((FIXTURES / "checkpoints-1" / "expected.json").read_text())[preset]
    path = Path(shutil.copy(FIXTURES / "checkpoints-1" / f"{preset}.pt", tmp_path))
    real = write_tables(tmp_path / "real", table("classes"), table("quantity", 0))
    scoring = path, "--real", real, "--cuts=1", "--json", "--device=cpu"
    with parallel_config("sequential"):
        results = json.loads(factory("evaluate", *scoring))["results"]
    for result, scores in zip(results, expected["scores"], strict=True):
        for model, then in scores.items():
            assert {metric: result["mean"][model][metric] for metric in then} == pytest.approx(then, abs=0.01)
    assert json.loads(factory("probe", *scoring))["mean"][str(path)] == pytest.approx(expected["probe"], abs=0.03)
    sizes = "--layers=2", "--width=4", "--heads=1", "--hidden=4", "--steps=8", "--batch-size=2", "--rate=0.5"
    factory("train", FIXTURES / "format-1-parquet", "--preset", preset, "--out", path, "--device=cpu", *sizes)
    assert Checkpoint.load(path).losses == pytest.approx(expected["losses"], rel=1e-3)
