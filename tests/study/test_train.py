import json

import numpy as np
import pytest
import torch

from factory.build import build_release
from factory.errors import FactoryError
from factory.recipes import load_recipe
from factory.study.learners.runtime import prepare
from factory.study.presets import PRESETS, check_size, with_changes
from factory.study.training import train as trainer
from factory.study.training.checkpoint import Checkpoint
from factory.study.training.data import first_episodes
from loaders import collate
from manifests import open_release
from tests.study.learning import PROTOCOL, TINY, TINY_OPTIONS, factory, invoke, refusal, train_tiny
from tests.support import make_episode, write_release


def ragged(index):
    return make_episode(index, rows=20 + index % 2, features=1 + index % 3, n_classes=[2, 0, 4][index // 2 % 3])


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    return write_release(tmp_path_factory.mktemp("train") / "release", 24, episode=ragged)


def assert_same_run(one, other):
    assert one.losses == other.losses
    torch.testing.assert_close(one.weights, other.weights, rtol=0, atol=0)


def interrupt(_):
    raise KeyboardInterrupt


@pytest.mark.parametrize("preset", ["quick", "paper"])
def test_a_run_stopped_after_every_step_equals_an_unbroken_one(release, tmp_path, preset):
    for _ in range(8):  # past the end of the release
        with pytest.raises(KeyboardInterrupt):
            train_tiny(release, tmp_path / "broken.pt", preset, steps=8, hooks={"on_step": interrupt})
    whole = train_tiny(release, tmp_path / "whole.pt", preset, steps=8)
    assert_same_run(Checkpoint.load(tmp_path / "broken.pt"), whole)
    assert whole.tasks == ["classification", "regression"]


def test_the_seed_decides_the_run(release, tmp_path):
    first, again, other = (train_tiny(release, tmp_path / f"{n}.pt", steps=2, seed=n // 2) for n in range(3))
    assert_same_run(first, again)
    assert first.losses != other.losses


def test_the_first_episodes_of_a_long_release_train_as_a_short_release_does(release, tmp_path):
    longer = write_release(tmp_path / "longer", 64, episode=ragged)
    assert_same_run(
        train_tiny(longer, tmp_path / "a.pt", n=24, steps=7), train_tiny(release, tmp_path / "b.pt", steps=7)
    )


def test_a_batch_is_split_without_padding_and_only_permuted():
    episodes = [ragged(index) for index in range(12)]
    parts = list(trainer.micro_batches(collate(episodes), np.random.default_rng(0), max_cells=100))
    assert max(part.x.numel() for part in parts) <= 100
    found = {x.double().sum().round(decimals=9).item(): (x, y) for p in parts for x, y in zip(p.x, p.y, strict=True)}
    for episode in episodes:
        x, y = found[round(episode.x.sum(dtype=float), 9)]
        assert sorted(x.T.tolist()) == sorted(episode.x.T.tolist())
        if episode.n_classes:
            assert len(set(zip(y.tolist(), episode.y, strict=True))) == len(y.unique()) == episode.n_classes
        else:
            support = episode.y[: episode.n_support]
            np.testing.assert_allclose(y, (episode.y - support.mean()) / support.std(), atol=1e-5)
    assert any(not np.array_equal(found[round(e.x.sum(dtype=float), 9)][0], e.x) for e in episodes)


def test_taking_a_batch_in_several_passes_gives_the_same_loss(tmp_path, monkeypatch):
    release = write_release(tmp_path / "release", 8)
    together = train_tiny(release, tmp_path / "a.pt", steps=3)
    monkeypatch.setattr(trainer, "ACTIVATIONS_PER_PASS", 1)
    assert train_tiny(release, tmp_path / "b.pt", steps=3).losses == pytest.approx(together.losses, rel=1e-2)


def test_both_learners_take_a_release_of_many_classes(tmp_path):
    shape = ["shape.rows=400", "shape.features=3", "shape.classes=120", "shape.support=0.8"]
    build_release(load_recipe("tabpfn-v1", shape), 4, tmp_path / "release", workers=1)
    for preset in ("quick", "nano"):
        checkpoint = train_tiny(tmp_path / "release", tmp_path / f"{preset}.pt", preset, steps=1)
        assert checkpoint.max_classes == 120
        assert 3 < checkpoint.losses[0] < 10


def test_episodes_past_the_limits_are_refused(tmp_path):
    with pytest.raises(FactoryError, match="more classes than its recipe's 10"):
        train_tiny(write_release(tmp_path / "release", 8, rows=60, n_classes=11), tmp_path / "a.pt", steps=1)
    check_size(1024, 50, PRESETS["paper"].training)
    for rows, features in (40_000, 1), (10_000, 1000):
        with pytest.raises(FactoryError, match="past this learner's limits"):
            check_size(rows, features, PRESETS["quick"].training)


def test_the_command_names_its_checkpoint_and_leaves_a_finished_one_alone(release, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    facts = json.loads(factory("train", release, "--steps=2", *TINY_OPTIONS, "--json"))
    path = tmp_path / "checkpoints" / "release-quick-seed0.pt"
    assert path.samefile(facts["checkpoint"])
    assert facts["loss"] == pytest.approx(np.mean(Checkpoint.load(path).losses))
    written = path.stat().st_mtime_ns
    assert "classification and regression" in factory("train", release, "--steps=2", *TINY_OPTIONS)
    assert path.stat().st_mtime_ns == written


def test_a_resumed_run_says_so_and_soon_logs_the_time_left(release, tmp_path):
    path = tmp_path / "model.pt"
    hooks = {"on_step": lambda checkpoint: checkpoint.step == 6 and interrupt(checkpoint), "save_every": 0}
    with pytest.raises(KeyboardInterrupt):
        train_tiny(release, path, steps=12, hooks=hooks)
    resumed, progress = invoke("train", release, "--steps=12", "--out", path, *TINY_OPTIONS).stderr.splitlines()
    assert resumed == "Resumed after step 6."
    assert "11/12" in progress


def test_releases_of_one_seed_are_mixed_if_their_generators_differ(tmp_path):
    ours, theirs = (write_release(tmp_path / name, 16, generator=name) for name in ("oprior", "tabicl-v2"))
    arguments = "--steps=4", *TINY_OPTIONS, "--json", "--out", tmp_path / "model.pt"
    assert json.loads(factory("train", ours, theirs, *arguments))["tasks"] == ["classification"]


def test_several_releases_are_mixed_unless_they_share_a_seed(tmp_path):
    classes, twin = (write_release(tmp_path / name, 16) for name in ("classes", "twin"))
    quantities = write_release(tmp_path / "quantities", 16, n_classes=0, seed=1)
    arguments = "--steps=4", *TINY_OPTIONS, "--json", "--out", tmp_path / "model.pt"
    assert "share latent tasks" in refusal("train", classes, twin, *arguments)
    assert json.loads(factory("train", classes, quantities, *arguments))["tasks"] == ["classification", "regression"]
    assert "other episodes" in refusal("train", classes, *arguments)


def test_a_file_that_holds_something_else_is_never_overwritten(release, tmp_path):
    path, other = tmp_path / "model.pt", write_release(tmp_path / "other", 8)
    train_tiny(release, path, steps=2)
    content = path.read_bytes()
    arguments = "--out", path, *TINY_OPTIONS
    assert "steps 2, not 3" in refusal("train", release, "--steps=3", *arguments)
    assert "other episodes" in refusal("train", other, "--steps=2", *arguments)
    assert path.read_bytes() == content
    weight = content.index(Checkpoint.load(path).weights["embed_cells.weight"].numpy().tobytes())
    for damaged in (b"", b"notes", content[:-200], content[:weight] + b"flip" + content[weight + 4 :]):
        path.write_bytes(damaged)
        assert "not a checkpoint" in refusal("train", release, "--steps=2", *arguments)
        assert path.read_bytes() == damaged


@pytest.mark.parametrize(
    ("option", "cause"),
    [
        ("--layers=0", "layers: Input should be greater than or equal to 2"),
        ("--heads=5", "do not divide"),
        ("--rate=nan", "rate"),
        ("--episodes=25", "fewer than"),
        ("--seed=-1", "seed"),
    ],
)
def test_bad_settings_are_named(release, tmp_path, option, cause):
    assert cause in refusal("train", release, "--out", tmp_path / "model.pt", option)
    assert not list(tmp_path.iterdir())


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
@pytest.mark.parametrize("preset", ["quick", "paper"])
def test_cuda_trains_as_the_cpu_does(release, tmp_path, preset):
    training, episodes = with_changes(PRESETS[preset].training, **TINY, steps=3), first_episodes(open_release(release))
    on_cuda = trainer.train([episodes], training, PROTOCOL, tmp_path / "cuda.pt", prepare("cuda"))
    assert on_cuda.losses == pytest.approx(train_tiny(release, tmp_path / "cpu.pt", preset, steps=3).losses, rel=0.05)


def test_a_cpu_without_bfloat16_trains_alike(release, tmp_path, monkeypatch):
    native = train_tiny(release, tmp_path / "native.pt", steps=4)
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)
    assert train_tiny(release, tmp_path / "float32.pt", steps=4).losses == pytest.approx(native.losses, rel=0.05)


def test_no_summary_of_a_study_command_is_cut_short():
    summaries = dict(line.split(maxsplit=1) for line in factory("--help").split("Commands:\n")[1].splitlines())
    assert not [
        name for name in ("ablate", "align", "evaluate", "probe", "report", "train") if "..." in summaries[name]
    ]
