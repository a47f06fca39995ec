"""Real Accelerate runs that record their batches and save after each."""

import torch
from accelerate import Accelerator

from tests.loading.lightning_runs import LOADERS, name_of

# What a script does to resume: load the loader's state, skip the batches that it has counted, or both.
WAYS = ["state", "skip", "both"]
STEPS = 6


def train(kind, folder, way=None, resume=None):
    """Take the steps that are left. Without `resume`, return a checkpoint for each of them too."""
    accelerator, model = Accelerator(cpu=True), torch.nn.Linear(1, 1)
    model, loader = accelerator.prepare(model, LOADERS[kind]())
    first_epoch, skipped, done, path = resume or (0, 0, 0, None)
    if way != "skip":
        accelerator.register_for_checkpointing(loader)
    if resume:
        accelerator.load_state(path) if way != "skip" else loader.set_epoch(first_epoch)
    trained, checkpoints = [], []
    for epoch in range(first_epoch, STEPS):
        skips = resume and epoch == first_epoch and way != "state"
        batches = accelerator.skip_first_batches(loader, skipped) if skips else loader
        for step, batch in enumerate(batches, 1):
            if done + len(trained) == STEPS:
                return trained, checkpoints
            trained.append(name_of(batch))
            if not resume:
                checkpoints.append((epoch, step, len(trained), accelerator.save_state(folder / str(len(trained)))))
        if not resume:
            checkpoints.append((epoch + 1, 0, len(trained), accelerator.save_state(folder / f"epoch {epoch}")))
    return trained, checkpoints


def assert_every_resume_is_exact(kind, folder, ways=WAYS):
    whole, checkpoints = train(kind, folder)
    Accelerator(cpu=True).wait_for_everyone()
    assert len(checkpoints) >= len(whole) == STEPS
    for way in ways:
        for checkpoint in checkpoints:
            assert train(kind, folder, way, checkpoint)[0] == whole[checkpoint[2] :], (way, checkpoint)
    return whole
