"""A learner's predictions for cuts of real tables."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from factory.study.learners import Learner
from factory.study.learners.runtime import mixed_precision
from factory.study.scoring.cuts import Cut

CELLS_PER_PASS = 2**14  # cuts go through the model together, up to this many cells


@torch.inference_mode()
def predict(model: Learner, cuts: Sequence[Cut]) -> list[NDArray[Any]]:
    """Class probabilities or targets for the queries of cuts that have one shape."""
    if not cuts[0].n_classes:
        outputs = _run(model, [cut._replace(y=(cut.y - cut.labels.mean()) / cut.labels.std()) for cut in cuts])
        return [output * cut.labels.std() + cut.labels.mean() for cut, output in zip(cuts, outputs, strict=True)]
    if max(cut.n_classes for cut in cuts) > model.max_classes:
        return [_in_groups(model, cut) for cut in cuts]
    return [output[:, : cut.n_classes] for cut, output in zip(cuts, _run(model, cuts), strict=True)]


def _in_groups(model: Learner, cut: Cut) -> NDArray[Any]:
    """For more classes than the model knows: each group of classes is set against the rest, as one more class."""
    groups = np.array_split(np.arange(cut.n_classes), math.ceil(cut.n_classes / (model.max_classes - 1)))
    tasks = [
        cut._replace(y=np.where(np.isin(cut.y, group), cut.y - group[0], len(group)), n_classes=len(group) + 1)
        for group in groups
    ]
    shares = np.hstack([output[:, : len(group)] for group, output in zip(groups, _run(model, tasks), strict=True)])
    return shares / shares.sum(1, keepdims=True)


def as_tensors(cuts: Sequence[Cut], device: torch.device) -> tuple[Tensor, Tensor]:
    """The cells and context labels of cuts, as a learner takes them."""
    x, labels = (torch.from_numpy(np.stack(part)) for part in ([c.x for c in cuts], [c.labels for c in cuts]))
    return x.to(device), labels.to(device, torch.int64 if cuts[0].n_classes else torch.float32)


def _run(model: Learner, cuts: Sequence[Cut]) -> NDArray[np.float64]:
    device, size = next(model.parameters()).device, max(1, CELLS_PER_PASS // cuts[0].x.size)
    outputs = []
    for start in range(0, len(cuts), size):
        some = cuts[start : start + size]
        with mixed_precision(device):
            outputs.append(model(*as_tensors(some, device), torch.tensor([c.n_classes for c in some], device=device)))
    output = torch.cat(outputs).cpu().double()
    return (output.softmax(-1) if cuts[0].n_classes else output).numpy()
