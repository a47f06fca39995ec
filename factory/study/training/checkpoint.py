"""A learner on disk, with all that its training needs to go on."""

import io
import pickle
import zipfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import torch

from factory.errors import FactoryError
from factory.study.files import write_whole
from factory.study.learners import Learner, new_learner
from factory.study.presets import STUDY_VERSION, EvaluationProtocol, Training


@dataclass
class Checkpoint:
    training: Training
    data: str  # the identity of the episodes
    max_classes: int
    protocol: EvaluationProtocol  # how it is scored unless told otherwise
    tasks: list[str] = field(default_factory=list)  # "classification" and "regression", once trained on
    losses: list[float] = field(default_factory=list)  # one for each step taken
    weights: dict[str, Any] = field(default_factory=dict)
    optimiser: dict[str, Any] = field(default_factory=dict)
    loader: dict[str, Any] = field(default_factory=dict)

    @property
    def step(self) -> int:
        return len(self.losses)

    def model(self, device: torch.device, *, trained: bool = True) -> Learner:
        """The learner as it was saved, or as it was before the first step."""
        model = new_learner(self.training, self.max_classes)
        if trained and self.step:
            model.load_state_dict(self.weights)
        return model.to(device)

    def save(self, path: Path) -> None:
        content = io.BytesIO()
        settings = {"training": self.training.model_dump(), "protocol": self.protocol.model_dump()}
        torch.save(vars(self) | settings | {"study_version": STUDY_VERSION}, content)
        write_whole(path, content.getvalue())

    @classmethod
    def load(cls, path: Path) -> Self:
        content = io.BytesIO(path.read_bytes())
        try:
            damaged = zipfile.ZipFile(content).testzip()  # torch writes checksums, but does not read them
            content.seek(0)
            fields = None if damaged else torch.load(content, map_location="cpu", weights_only=True)
        except (zipfile.BadZipFile, pickle.UnpicklingError, RuntimeError, EOFError, ValueError):
            fields = None
        if not isinstance(fields, dict) or "study_version" not in fields:
            raise FactoryError(f"{path} is not a checkpoint of `factory train`, or it is damaged")
        if fields.pop("study_version") != STUDY_VERSION:
            raise FactoryError(f"{path} was trained by another version of the learners: train it again")
        return cls(
            training=Training(**fields.pop("training")), protocol=EvaluationProtocol(**fields.pop("protocol")), **fields
        )
