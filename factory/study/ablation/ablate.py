"""Builds, trains and scores several priors under one budget, with one run on each core."""

import functools
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock

from cluster import Pool, SchedulerError, usable_cpus
from factory.errors import FactoryError
from factory.prior.identity import KEEP_FREED_MEMORY, ONE_THREAD
from factory.study.ablation.arms import Arm
from factory.study.ablation.workspace import Workspace
from factory.study.identity import Code, changed_parts, scoring_code, training_code
from factory.study.presets import EvaluationProtocol, Training, with_changes
from factory.study.scoring.cuts import cuts_of
from factory.study.scoring.metrics import Predictor, Scores, score_table, with_stressed_mean
from factory.study.tables import RealTable
from factory.study.training.data import TrainingData

_WORKER_ENVIRONMENT = {
    "RAY_ADDRESS": "",  # the folder is on this machine, so its releases are built here
    **ONE_THREAD,
    **KEEP_FREED_MEMORY,
}


class Outcome(NamedTuple):
    """One arm at one seed."""

    label: str
    seed: int
    release: str
    checkpoint: Path
    scores: dict[str, dict[str, Scores]]  # by condition and table
    seconds: float


@dataclass(frozen=True)
class Ablation:
    workspace: Workspace
    tables: Sequence[RealTable]
    protocol: EvaluationProtocol
    conditions: Sequence[str]
    device: str | None = None

    def __post_init__(self) -> None:
        for table in self.tables:  # one that cannot be cut is refused now, not after hours of training
            cuts_of(table, self.protocol)

    def run(self, arms: Sequence[Arm], seeds: Sequence[int], workers: int | None = None) -> Iterator[Outcome]:
        """Each arm at each seed, as they finish. Whatever the workspace holds already is not done again."""
        runs = [arm._replace(training=with_changes(arm.training, seed=seed)) for seed in seeds for arm in arms]
        workers = workers or usable_cpus()
        try:
            with Pool(workers, _WORKER_ENVIRONMENT) as pool:
                yield from pool.map(functools.partial(self._finish, builders=max(1, workers // len(runs))), runs)
        except SchedulerError as error:
            raise FactoryError(str(error)) from error

    def _finish(self, arm: Arm, builders: int) -> Outcome:
        start, seed = time.monotonic(), arm.training.seed
        release = self.workspace.release(arm.recipe, seed, arm.episodes, builders)
        data = self.workspace.training_data(release, arm.episodes)
        folder = self.workspace.run_folder(data, arm.training)
        checkpoint = folder / "checkpoint.pt"
        learner = functools.cache(lambda: self._trained(data, arm.training, checkpoint))
        scores = {}
        with FileLock(folder / "lock"):
            for condition in self.conditions:
                kept = self.workspace.score_file(folder, self.protocol, condition)
                scores[condition] = {
                    table.name: kept.get(table)
                    or kept.put(table, score_table(learner(), table, self.protocol, condition))
                    for table in self.tables
                }
        return Outcome(arm.label, seed, release.uri, checkpoint, with_stressed_mean(scores), time.monotonic() - start)

    def _trained(self, data: TrainingData, training: Training, path: Path) -> Predictor:
        # Imported late, so that a run whose scores are all kept does not wait for torch.
        from factory.study.learners.runtime import prepare
        from factory.study.scoring.predict import predict
        from factory.study.training.train import train

        started_with = self.workspace.training_code | self.workspace.scoring_code
        if edited := changed_parts(started_with, _imported_code()):
            raise FactoryError(f"{edited} changed while the ablation was running: run the same command again")
        device = prepare(self.device)
        checkpoint = train([data], training, self.protocol, path, device, code=self.workspace.training_code)
        return functools.partial(predict, checkpoint.model(device))


@functools.cache
def _imported_code() -> Code:
    """Read once per process, just after the imports. Later edits do not reach a process, and so do no harm."""
    return training_code() | scoring_code()
