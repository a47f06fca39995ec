"""A learner on disk, with all that its training needs to go on."""

import io
import pickle
import zipfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor

from factory.errors import FactoryError
from factory.study.files import write_whole
from factory.study.identity import Code
from factory.study.learners import Learner, new_learner
from factory.study.presets import EvaluationProtocol, Training

FORMAT_VERSION = 2  # stored as "study_version"
OUTPUT_TOLERANCE = 2e-3  # well above the rounding that differs between machines


@dataclass
class Checkpoint:
    training: Training
    data: str  # the identity of the episodes
    max_classes: int
    protocol: EvaluationProtocol  # how it is scored unless told otherwise
    code: Code = field(default_factory=dict)  # what took the latest step; format 1 does not say
    tasks: list[str] = field(default_factory=list)  # "classification" and "regression", once trained on
    losses: list[float] = field(default_factory=list)  # one per step taken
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
        torch.save(vars(self) | settings | {"study_version": FORMAT_VERSION, "outputs": self._outputs()}, content)
        write_whole(path, content.getvalue())

    @classmethod
    def load(cls, path: Path) -> Self:
        """Open a checkpoint of any version, unless today's learner would make something else of its weights."""
        fields = _read(path)
        version, outputs = fields.pop("study_version"), fields.pop("outputs", None)
        if version > FORMAT_VERSION:
            raise FactoryError(f"{path} was written by a newer Episode Factory: upgrade to read it")
        if version == 1:
            fields["weights"] = {key.replace("ballot.", "project."): value for key, value in fields["weights"].items()}
        fields |= {"training": Training(**fields["training"]), "protocol": EvaluationProtocol(**fields["protocol"])}
        checkpoint = cls(**fields)
        if not checkpoint._reproduces(outputs):
            raise FactoryError(
                f"{path} no longer predicts what it did when it was saved, since the learner's code has changed: "
                "restore that code, or train again with another --out"
            )
        return checkpoint

    def _reproduces(self, outputs: Tensor | None) -> bool:
        try:
            now = self._outputs()
            return outputs is None or torch.allclose(now, outputs, OUTPUT_TOLERANCE, OUTPUT_TOLERANCE, equal_nan=True)
        except RuntimeError:  # the weights do not fit the layers
            return False

    @torch.no_grad()
    def _outputs(self) -> Tensor:
        """The predictions for one fixed table, in both tasks. Stored checkpoints hold them, so the table must stay."""
        model = self.model(torch.device("cpu"))
        x = torch.arange(72, dtype=torch.float32).sin().pow(3).mul(5).reshape(1, 24, 3)
        logits = model(x, (x[:, :16, 0] > 0).long(), torch.tensor([2]))[..., :2]
        return torch.cat([logits.flatten(), model(x, x[:, :16, 1] / 3, torch.tensor([0])).flatten()])


def _read(path: Path) -> dict[str, Any]:
    content = io.BytesIO(path.read_bytes())
    try:
        damaged = zipfile.ZipFile(content).testzip()  # torch writes checksums, but does not read them
        content.seek(0)
        fields = None if damaged else torch.load(content, map_location="cpu", weights_only=True)
    except (zipfile.BadZipFile, pickle.UnpicklingError, RuntimeError, EOFError, ValueError):
        fields = None
    if not isinstance(fields, dict) or "study_version" not in fields:
        raise FactoryError(f"{path} is not a checkpoint of `factory train`, or it is damaged")
    return fields
