"""Trains a learner on releases. A run is a function of its settings and episodes, however often it is resumed."""

import math
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from factory.errors import FactoryError
from factory.prior.streams import keyed_rng
from factory.study.identity import Code, changed_parts, training_code
from factory.study.learners import Learner, standardise
from factory.study.learners.runtime import mixed_precision
from factory.study.presets import EvaluationProtocol, Training, check_size
from factory.study.training.checkpoint import Checkpoint
from factory.study.training.data import TrainingData, shapes_of
from factory.study.training.optimiser import Optimiser
from loaders import Batch, EpisodeLoader, Head, Mix

ACTIVATIONS_PER_PASS = 2**25  # cells × width × layers, which memory follows; a larger batch is taken in several passes
HUBER_DELTA = 2.0  # in support deviations: a shifted or heavy-tailed query must not outweigh the rest of its batch


class MicroBatch(NamedTuple):
    """Episodes of one shape and kind of task, without padding."""

    x: Tensor
    y: Tensor
    n_classes: Tensor
    n_support: int

    @property
    def task(self) -> str:
        return "regression" if self.y.is_floating_point() else "classification"


def train(
    sources: Sequence[TrainingData],
    training: Training,
    protocol: EvaluationProtocol,
    path: Path,
    device: torch.device,
    on_step: Callable[[Checkpoint], None] = lambda _: None,
    save_every: float = 20,
    *,
    code: Code | None = None,
    allow_changed_code: bool = False,
    snapshots: Mapping[int, Path] | None = None,
) -> Checkpoint:
    """Train until `path` holds the finished learner, going on from what it holds now. It is saved every few seconds.

    `code` is what this process imported, where the source on disk may have been edited since. `snapshots` names the
    steps after which a copy of the checkpoint is kept, and where.
    """
    mix = Mix({Head(source.release, source.n): 1 for source in sources})
    checkpoint, code = _fresh(sources, training, protocol), code or training_code()
    if path.exists():
        checkpoint = _resume(checkpoint, path)
    if checkpoint.code and not allow_changed_code and (edited := changed_parts(checkpoint.code, code)):
        raise FactoryError(
            f"{path} was trained before a change to {edited}: choose another --out to start again, or add "
            "--allow-changed-code to go on from it"
        )
    if checkpoint.step == training.steps:
        return checkpoint
    checkpoint.code = code
    model = checkpoint.model(device)
    optimiser = Optimiser(model, training)
    loader = EpisodeLoader(mix, training.batch_size, training.seed, steps=training.steps, same_rows=False)
    if checkpoint.step:
        optimiser.load_state_dict(checkpoint.optimiser)
        # The episodes are known to be the same, though their release may have grown since.
        loader.load_state_dict(checkpoint.loader | {"releases": loader.state_dict()["releases"]})
    saved = -math.inf  # the first step is saved, so that a path that cannot be written fails at once
    for batch in loader:
        if batch.n_classes.max() > checkpoint.max_classes:
            raise FactoryError(f"an episode has more classes than its recipe's {checkpoint.max_classes}")
        rng = keyed_rng(training.seed, "permutations", checkpoint.step)
        parts = list(micro_batches(batch, rng, ACTIVATIONS_PER_PASS // (training.width * training.layers)))
        loss = sum(_backward(model, part, len(batch), device) for part in parts)
        if not math.isfinite(loss):
            raise FactoryError(f"the loss is {loss} at step {checkpoint.step + 1}: train with a lower --rate")
        optimiser.update(checkpoint.step)
        checkpoint.losses.append(loss)
        checkpoint.tasks = sorted({*checkpoint.tasks, *(part.task for part in parts)})
        snapshot = (snapshots or {}).get(checkpoint.step)
        if snapshot or checkpoint.step == training.steps or time.monotonic() - saved >= save_every:
            checkpoint.weights, checkpoint.optimiser = model.state_dict(), optimiser.state_dict()
            checkpoint.loader = loader.state_dict()
            if snapshot:  # first, or a run that is killed between the two would resume without it
                checkpoint.save(snapshot)
            checkpoint.save(path)
            saved = time.monotonic()
        on_step(checkpoint)
    return checkpoint


def _fresh(sources: Sequence[TrainingData], training: Training, protocol: EvaluationProtocol) -> Checkpoint:
    shapes = [shapes_of(source.release) for source in sources]
    for rows, features in (table for ranges in shapes for table in ranges.largest_tables()):
        check_size(rows, features, training)
    data = "+".join(source.digest for source in sources)
    return Checkpoint(training, data, max(ranges.classes[1] for ranges in shapes), protocol)


def _resume(wanted: Checkpoint, path: Path) -> Checkpoint:
    checkpoint = Checkpoint.load(path)
    if checkpoint.data != wanted.data:
        raise FactoryError(f"{path} was trained on other episodes: choose another --out")
    for (name, theirs), (_, ours) in zip(checkpoint.training, wanted.training, strict=True):
        if theirs != ours:
            raise FactoryError(f"{path} was trained with {name} {theirs}, not {ours}: choose another --out")
    return checkpoint


def micro_batches(batch: Batch, rng: np.random.Generator, max_cells: int) -> Iterator[MicroBatch]:
    """Sort a batch's episodes by shape and kind of task, with the columns and class ids of each permuted."""
    groups = defaultdict(list)
    sizes = torch.stack([batch.n_rows, batch.n_features, batch.n_support, batch.n_classes], dim=1).tolist()
    for slot, (rows, features, n_support, n_classes) in enumerate(sizes):
        x, y = batch.x[slot, :rows, torch.from_numpy(rng.permutation(features))], batch.y[slot, :rows]
        y = torch.from_numpy(rng.permutation(n_classes))[y.long()] if n_classes else standardise(y[None], n_support)[0]
        groups[n_support, x.shape, y.dtype].append((x, y, batch.n_classes[slot]))
    for (n_support, shape, _), members in groups.items():
        stacks = (torch.stack(field).split(max(1, max_cells // shape.numel())) for field in zip(*members, strict=True))
        for x, y, classes in zip(*stacks, strict=True):
            yield MicroBatch(x, y, classes, n_support)


def _backward(model: Learner, part: MicroBatch, batch_size: int, device: torch.device) -> float:
    """Add this part's share of the batch's gradient, and return its share of the loss."""
    labels, answers = part.y.to(device).tensor_split([part.n_support], dim=1)
    with mixed_precision(device):
        output = model(part.x.to(device), labels, part.n_classes.to(device))
    if part.task == "regression":
        loss = F.huber_loss(output, answers, delta=HUBER_DELTA)
    else:
        loss = F.cross_entropy(output.flatten(0, 1), answers.flatten())
    share = loss * len(output) / batch_size
    share.backward()
    return share.item()
