"""The model under test: a checkpoint or an estimator, behind one interface."""

import contextlib
import os
import pkgutil
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from factory.errors import FactoryError, require_extra
from factory.prior.plugins import describe_error, search_folder
from factory.study.evaluation.estimators import estimator_maker, fit_and_predict, tasks_of
from factory.study.presets import EvaluationProtocol, check_size
from factory.study.scoring.cuts import Cut
from factory.study.scoring.metrics import Predictor


@dataclass(frozen=True)
class Model:
    name: str
    tasks: list[str]
    predict: Predictor
    role: str = "model"  # what its scores are filed under: "learner" for a checkpoint
    protocol: EvaluationProtocol = field(default_factory=EvaluationProtocol)
    facts: dict[str, Any] = field(default_factory=dict)  # for the JSON
    trained_on: str = ""  # the identity of a learner's episodes
    labels_only: bool = False  # whether it names a class, and gives no probabilities

    def predictor(self, place: str) -> Predictor:
        """`predict` for one table or episode. Any fault becomes an error that names the model and that place."""

        def predict(cuts: Sequence[Cut]) -> Sequence[NDArray[Any]]:
            with _explained(f"{self.name} failed on {place}"):
                outputs = self.predict(cuts)
                if not all(np.isfinite(output).all() for output in outputs):
                    raise FactoryError("it predicted NaN or an infinite value")
                return outputs

        return predict


def open_model(given: Any, task: str | None = None, device: str | None = None) -> Model:
    """`given` is a checkpoint's path, "MODULE:NAME", or an estimator, its class or a function that makes one."""
    is_name = isinstance(given, str) and re.fullmatch(r"[\w.]+:[\w.]+", given) and not Path(given).is_file()
    if isinstance(given, str | os.PathLike) and not is_name:
        model = _from_checkpoint(Path(given), device)
    elif device:
        raise FactoryError("--device is for checkpoints: an estimator chooses its own")
    else:
        model = _from_estimator(given)
    if task and task not in model.tasks:
        raise FactoryError(f"{model.name} is for {' and '.join(model.tasks)}, not {task}")
    return replace(model, tasks=[task]) if task else model


def _from_checkpoint(path: Path, device: str | None) -> Model:
    if not path.is_file():
        raise FactoryError(f"{path} is neither a checkpoint file nor MODULE:NAME, such as sklearn.svm:SVR")
    require_extra("study", "torch")  # imported late, since estimators are scored without it
    from factory.study.learners.runtime import choose_device
    from factory.study.scoring.predict import predict
    from factory.study.training.checkpoint import Checkpoint

    checkpoint = Checkpoint.load(path)
    learner = checkpoint.model(choose_device(device))

    def predict_within_limits(cuts: Sequence[Cut]) -> list[NDArray[Any]]:
        rows, features = cuts[0].x.shape
        check_size(rows, features, checkpoint.training)
        return predict(learner, cuts)

    facts = {"checkpoint": str(path), "step": checkpoint.step, "steps": checkpoint.training.steps}
    return Model(
        str(path), checkpoint.tasks, predict_within_limits, "learner", checkpoint.protocol, facts, checkpoint.data
    )


def _from_estimator(given: Any) -> Model:
    name = given if isinstance(given, str) else getattr(given, "__name__", type(given).__name__)
    with _explained(f"{name} cannot be loaded"):
        make = estimator_maker(_imported(given) if isinstance(given, str) else given)
        example = make()
        tasks = tasks_of(example)
    return Model(
        name=type(example).__name__ if name == "<lambda>" else name,
        tasks=tasks,
        predict=lambda cuts: [fit_and_predict(make(), cut) for cut in cuts],
        labels_only=not hasattr(example, "predict_proba"),
    )


def _imported(name: str) -> Any:
    search_folder(".")
    return pkgutil.resolve_name(name)


@contextlib.contextmanager
def _explained(what: str) -> Iterator[None]:
    """Turn a failure of the user's code into one line. In Python, its traceback stays as the cause."""
    try:
        yield
    except (Exception, SystemExit) as error:
        raise FactoryError(f"{what}: {describe_error(error)}") from error
