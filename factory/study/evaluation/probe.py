"""How well a logistic regression reads the class from each layer of a frozen learner."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from factory.errors import FactoryError
from factory.study.evaluation.references import linear_model
from factory.study.learners import Learner
from factory.study.presets import EvaluationProtocol
from factory.study.scoring.cuts import Cut, cuts_of
from factory.study.scoring.predict import as_tensors
from factory.study.scoring.subsets import of_tasks
from factory.study.tables import RealTable
from factory.study.training.checkpoint import Checkpoint


def probe_all(
    checkpoints: Mapping[str, Checkpoint],
    tables: Sequence[RealTable],
    protocol: EvaluationProtocol,
    device: torch.device,
) -> dict[str, Any]:
    """Accuracy by table, model and layer, and its mean. The control is the first learner before its first step."""
    first = next(iter(checkpoints.values()))
    sizes = {"learner", "layers", "width", "heads", "hidden"}
    for name, checkpoint in checkpoints.items():
        if "classification" not in checkpoint.tasks:
            raise FactoryError(f"probes read classes, but {name} was trained for regression alone")
        if checkpoint.training.model_dump(include=sizes) != first.training.model_dump(include=sizes):
            raise FactoryError(f"{name} differs from the first learner in kind or size: probe it on its own")
    models = {name: checkpoint.model(device) for name, checkpoint in checkpoints.items()}
    models["untrained"] = first.model(device, trained=False)
    with threadpool_limits(1, "blas"):  # the fits are too small to share
        rows = {
            table.name: {name: probe(model, table, protocol) for name, model in models.items()}
            for table in of_tasks(tables, ["classification"])
        }
    mean = {name: np.mean([row[name] for row in rows.values()], axis=0).tolist() for name in models}
    return {"tables": rows, "mean": mean}


def probe(model: Learner, table: RealTable, protocol: EvaluationProtocol) -> list[float]:
    """The accuracy on each layer, averaged over the cuts."""
    return np.mean([_probe_cut(model, cut) for cut in cuts_of(table, protocol)], axis=0).tolist()


@torch.inference_mode()
def _probe_cut(model: Learner, cut: Cut) -> list[float]:
    """A context row holds its own label, so only queries are used: every other one of a class fits, the rest score."""
    answers = cut.answers
    order = np.argsort(answers, kind="stable")
    fitting, scoring = order[::2], order[1::2]
    if len(np.unique(answers[fitting])) < 2:
        fitting, scoring = scoring, fitting
    # Classes past the model's last share its id in the context. The probe still has to tell them all apart.
    inputs = as_tensors([cut._replace(y=np.minimum(cut.y, model.max_classes - 1))], next(model.parameters()).device)
    accuracies = []
    for rows in model.represent(*inputs):
        vectors = rows[0, cut.n_support :].cpu().double().numpy()
        fitted = linear_model(classes=True).fit(vectors[fitting], answers[fitting])
        accuracies.append(float(np.mean(fitted.predict(vectors[scoring]) == answers[scoring])))
    return accuracies
