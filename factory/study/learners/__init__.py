"""The models that a prior is judged by."""

import torch

from factory.study.learners.blocks import Learner, standardise
from factory.study.learners.nano import NanoTabPFN
from factory.study.learners.quick import QuickLearner
from factory.study.presets import Training

__all__ = ["Learner", "new_learner", "standardise"]


def new_learner(training: Training, max_classes: int) -> Learner:
    """An untrained float32 model on the CPU, the same for the same seed."""
    kind = {"quick": QuickLearner, "nanotabpfn": NanoTabPFN}[training.learner]
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(training.seed)
        return kind(training.layers, training.width, training.heads, training.hidden, max_classes).float()
