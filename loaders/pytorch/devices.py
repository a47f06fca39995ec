"""Moves batches to the training device."""

from collections.abc import Iterator
from itertools import chain, pairwise

import torch

from loaders.pytorch.batch import Batch
from loaders.schedule import Step


def on_device(batches: Iterator[tuple[Step, Batch]], device: torch.device | None) -> Iterator[tuple[Step, Batch]]:
    if device is None or device.type == "cpu":
        return batches
    if device.type == "cuda":
        return _copied_ahead(batches, device)
    return ((step, batch.to(device)) for step, batch in batches)


def _copied_ahead(batches: Iterator[tuple[Step, Batch]], device: torch.device) -> Iterator[tuple[Step, Batch]]:
    """Copy each batch from pinned memory on a side stream, while the trainer works on the one before."""
    side = torch.cuda.Stream(device)

    def start_copies() -> Iterator[tuple[Step, Batch, torch.cuda.Event]]:
        for step, batch in batches:
            with torch.cuda.device(side.device), torch.cuda.stream(side):
                copy = batch.pin_memory().to(side.device, non_blocking=True)
            yield step, copy, side.record_event()

    for current, _ in pairwise(chain(start_copies(), [None])):
        assert current is not None
        step, batch, copied = current
        training = torch.cuda.current_stream(side.device)
        training.wait_event(copied)
        for tensor in batch.tensors().values():
            tensor.record_stream(training)  # or the side stream could reuse this memory while the step still reads it
        yield step, batch
