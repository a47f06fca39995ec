"""The loader inside real Lightning runs on one rank. `test_training.py` has two."""

from itertools import chain

import lightning
import pytest
import torch
from torch.utils.data import DataLoader

import factory
from loaders import EpisodeLoader, LoaderError
from tests.loading.lightning_runs import (
    LOADERS,
    Noise,
    Recorder,
    SaveEverywhere,
    assert_every_resume_is_exact,
    fit,
    plain_run,
)
from tests.loading.memory import Wrapped
from tests.support import make_episode, write_release


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("one pass", {"max_epochs": 2}),
        ("one pass", {"max_epochs": 3, "limit_train_batches": 2, "validates": True}),
        ("steps", {"max_epochs": 3, "validates": True, "val_check_interval": 2}),
        ("steps", {"max_steps": 7}),
        ("steps", {"max_steps": 7, "validates": True}),
        ("steps", {"max_epochs": 2, "estimates_steps": True}),
        ("endless", {"max_steps": 5, "estimates_steps": True}),
        ("endless", {"max_epochs": 3, "limit_train_batches": 2}),
        ("mix", {"max_epochs": 2, "validates": True}),
        ("never repeats", {"max_epochs": 2, "limit_train_batches": 2}),
        ("stages", {"max_epochs": 1}),
        ("stages", {"max_epochs": 2, "limit_train_batches": 2, "estimates_steps": True}),
        ("pfn", {"max_epochs": 2}),
        ("tabicl", {"max_steps": 6, "validates": True, "val_check_interval": 2}),
    ],
    ids=str,
)
def test_every_checkpoint_resumes_with_the_batches_of_an_uninterrupted_run(tmp_path, kind, options):
    trained = assert_every_resume_is_exact(LOADERS[kind], tmp_path, **options)
    assert trained == plain_run(LOADERS[kind](), len(trained))


def test_a_live_stream_resumes(tmp_path):
    live = factory.stream("g2b", settings=["shape.rows=48", "shape.features=3", "shape.block=4"], workers=1)
    trained = assert_every_resume_is_exact(lambda: EpisodeLoader(live, 4), tmp_path, max_steps=2)
    assert trained == plain_run(EpisodeLoader(live, 4), 2)
    live.close()


def test_a_finished_run_goes_on_from_its_own_last_checkpoint_at_another_batch_size(tmp_path):
    first = fit(
        EpisodeLoader(Noise(96), 4, steps=4), max_epochs=2, enable_checkpointing=True, default_root_dir=tmp_path
    )
    (last,) = tmp_path.rglob("*.ckpt")
    second = fit(EpisodeLoader(Noise(96), 8, steps=4), max_epochs=4, checkpoint=last)
    assert list(chain(*first.trained, *second.trained)) == plain_run(EpisodeLoader(Noise(96), 96), 1)[0]


def test_other_data_may_follow_a_finished_epoch_but_not_half_of_one(tmp_path):
    saver = SaveEverywhere(tmp_path)
    fit(LOADERS["steps"](), max_epochs=1, callbacks=[saver])
    assert len(fit(LOADERS["one pass"](), max_epochs=2, checkpoint=saver.saved["epoch_end", 3]).trained) == 4
    with pytest.raises(LoaderError, match="another release"):
        fit(LOADERS["one pass"](), Recorder(estimates_steps=True), max_epochs=2, checkpoint=saver.saved["batch_end", 1])


def test_a_loader_made_anew_for_each_epoch_does_not_start_again():
    class Reloading(Recorder):
        def train_dataloader(self):
            return LOADERS["steps"]()

    run = fit(None, Reloading(), max_epochs=3, reload_dataloaders_every_n_epochs=1)
    assert run.trained == plain_run(LOADERS["steps"](), 9)


def test_peeking_before_and_during_a_run_and_validating_on_the_same_loader_move_nothing():
    loader = LOADERS["steps"]()
    peek = lambda *_: next(iter(loader))  # noqa: E731
    hooks = lightning.pytorch.callbacks.LambdaCallback(on_train_start=peek, on_train_batch_end=peek)
    peek()
    run = fit(loader, validation=loader, max_epochs=2, val_check_interval=2, callbacks=[hooks])
    assert run.trained == plain_run(LOADERS["steps"](), 6)
    assert run.validated[1:] == [run.trained[:3]] * 2


def test_a_wrapped_loader_trains_but_is_not_resumed_from_its_beginning(tmp_path):
    def wrapped():
        return DataLoader(Wrapped(LOADERS["steps"]()), batch_size=None)

    saver = SaveEverywhere(tmp_path)
    whole = fit(wrapped(), max_epochs=2, callbacks=[saver]).trained
    assert whole == plain_run(LOADERS["steps"](), 6)
    assert fit(wrapped(), max_epochs=2, limit_train_batches=2).trained == whole[:4]
    with pytest.raises(LoaderError, match="pass the loader itself"):
        fit(wrapped(), max_epochs=2, checkpoint=saver.saved["epoch_end", 3])
    assert fit(LOADERS["steps"](), max_epochs=2, checkpoint=saver.saved["batch_end", 4]).trained == whole[4:]


@pytest.mark.parametrize(("precision", "dtype"), [("bf16-true", torch.bfloat16), ("64-true", torch.float64)])
def test_true_precision_changes_the_values_and_keeps_labels_and_counts(tmp_path, precision, dtype):
    def episode(index):  # the second batch has the largest class labels beside regression targets
        return make_episode(index, rows=1001, n_support=777, n_classes=0 if index == 3 else 256)

    path, given = write_release(tmp_path, 4, episode=episode, block=1), []
    keep = lightning.pytorch.callbacks.LambdaCallback(on_train_batch_start=lambda *hook: given.append(hook[2]))
    fit(EpisodeLoader(path, 2, shuffle=False), max_epochs=1, precision=precision, callbacks=[keep])
    for batch, plain in zip(given, EpisodeLoader(path, 2, shuffle=False), strict=True):
        expected = {
            name: value.to(dtype) if value.is_floating_point() else value for name, value in plain.tensors().items()
        }
        torch.testing.assert_close(batch.tensors(), expected, rtol=0, atol=0)
        assert batch.split == 777 and batch.y[0].tolist() == plain.y[0].tolist() and batch.y[0].max() == 255
