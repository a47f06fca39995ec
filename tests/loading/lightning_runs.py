"""Real Lightning runs that record their batches and save wherever a trainer can."""

import logging
import math
import warnings
from itertools import chain, islice, repeat

import lightning
import torch

from loaders import Batch, EpisodeLoader, Mix, PFNBatches, Stages, TabICLBatches
from manifests.release import ENDLESS
from tests.loading.memory import MemorySource


class Noise(MemorySource):
    """Episodes that can still be told apart once an adapter has standardised them."""

    def episode(self, index):
        episode = super().episode(index)
        episode.x[:] = torch.randn(episode.x.shape, generator=torch.Generator().manual_seed(index % 2**31 + self.seed))
        return episode


LOADERS = {
    "one pass": lambda: EpisodeLoader(Noise(18), 4),
    "steps": lambda: EpisodeLoader(Noise(32), 4, steps=3),
    "endless": lambda: EpisodeLoader(Noise(16), 4, steps=math.inf),
    "mix": lambda: EpisodeLoader(Mix({Noise(16): 2, Noise(16, seed=1000, ramp=8): 1}), 4, steps=3),
    "stages": lambda: EpisodeLoader(Stages({Noise(8): 2, Noise(32, seed=1000): 1, Noise(16, seed=2000): 2}), 4),
    "never repeats": lambda: EpisodeLoader(Noise(ENDLESS, ramp=ENDLESS), 4),
    "pfn": lambda: PFNBatches(EpisodeLoader(Noise(32), 4, steps=3)),
    "tabicl": lambda: TabICLBatches(EpisodeLoader(Noise(16), 4)),
}


def name_of(batch):
    x = batch.x if isinstance(batch, Batch) else batch["x"] if isinstance(batch, dict) else batch[0]
    return x[:, 0, 0].tolist()


class Recorder(lightning.LightningModule):
    def __init__(self, estimates_steps=False):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.ones(()))
        self.estimates_steps, self.trained, self.validated = estimates_steps, [], []

    def training_step(self, batch, _):
        self.trained.append(name_of(batch))
        return self.weight.square()

    def on_validation_start(self):
        self.validated.append([])

    def validation_step(self, batch, _):
        self.validated[-1].append(name_of(batch))

    def configure_optimizers(self):
        if self.estimates_steps:  # as a one-cycle schedule does; Lightning then never loads a loader's state
            assert self.trainer.estimated_stepping_batches
        return torch.optim.SGD(self.parameters(), lr=0.01)


class SaveEverywhere(lightning.Callback):
    def __init__(self, folder):
        self.folder, self.saved = folder, {}

    def save(self, hook, trainer, module):
        path = self.folder / f"{hook}-{trainer.global_step}.ckpt"
        if not trainer.sanity_checking:
            trainer.save_checkpoint(path)
            self.saved[hook, len(module.trained)] = path

    def on_train_epoch_start(self, trainer, module):
        self.save("epoch_start", trainer, module)

    def on_train_batch_start(self, trainer, module, *_):
        self.save("batch_start", trainer, module)

    def on_train_batch_end(self, trainer, module, *_):
        self.save("batch_end", trainer, module)

    def on_validation_end(self, trainer, module):
        self.save("validation_end", trainer, module)

    def on_train_epoch_end(self, trainer, module):
        self.save("epoch_end", trainer, module)


def fit(loader, module=None, validation=None, checkpoint=None, **options):
    module = module or Recorder()
    logging.getLogger("lightning.pytorch").setLevel(logging.ERROR)
    quiet = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False}
    with warnings.catch_warnings(action="ignore"):
        trainer = lightning.Trainer(accelerator="cpu", **{"enable_checkpointing": False} | quiet | options)
        trainer.fit(module, loader, validation, ckpt_path=checkpoint)
    return module


def assert_every_resume_is_exact(make_loader, folder, *, validates=False, estimates_steps=False, **options):
    """One run saves at every hook, and another resumes from each checkpoint. Returns the first run's batches."""

    def run(**more):
        validation = EpisodeLoader(Noise(32, seed=500), 4) if validates else None
        limit = 2 if validates else 0
        return fit(make_loader(), Recorder(estimates_steps), validation, limit_val_batches=limit, **options, **more)

    saver = SaveEverywhere(folder)
    whole = run(callbacks=[saver])
    assert len(saver.saved) > 2 * len(whole.trained) > 0
    for (hook, done), path in saver.saved.items():
        rest, expected = run(checkpoint=path), whole.trained[done:]
        if hook == "epoch_start" and "max_epochs" in options:
            expected = expected[: len(rest.trained)]  # Lightning counts that epoch as done, whatever the loader
        assert rest.trained == expected, (hook, done)
        assert all(seen == whole.validated[0] for seen in whole.validated + rest.validated), (hook, done)
    return whole.trained


def plain_run(loader, count):
    """The first batches of one loop after another, with no trainer."""
    return [name_of(batch) for batch in islice(chain.from_iterable(repeat(loader)), count)]
