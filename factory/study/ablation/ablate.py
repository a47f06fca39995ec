"""Builds, trains and scores several priors under one budget."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from factory.study.ablation.arms import Arm
from factory.study.ablation.outcome import Outcome
from factory.study.ablation.slots import Slot, spread
from factory.study.ablation.workspace import Workspace
from factory.study.presets import EvaluationProtocol, with_changes
from factory.study.scoring.cuts import cuts_of
from factory.study.tables import RealTable


@dataclass(frozen=True)
class Ablation:
    """How every arm is scored.

    Args:
        workspace: Keeps the work.
        tables: The real tables.
        protocol: How they are cut.
        conditions: "plain", or the stresses.
        device: "cpu" or "cuda". The default is CUDA where present.
        curves: Whether the learners are scored during training too. That is done on plain cuts only.
    """

    workspace: Workspace
    tables: Sequence[RealTable]
    protocol: EvaluationProtocol
    conditions: Sequence[str]
    device: str | None = None
    curves: bool = True

    def __post_init__(self) -> None:
        for table in self.tables:  # one that cannot be cut is refused now, not after hours of training
            cuts_of(table, self.protocol)

    def run(self, arms: Sequence[Arm], seeds: Sequence[int], workers: int | None = None) -> Iterator[Outcome]:
        """Each arm at each seed, as they finish. Whatever the workspace holds already is not done again."""
        runs = [arm._replace(training=with_changes(arm.training, seed=seed)) for seed in seeds for arm in arms]
        runs.sort(key=lambda arm: -arm.training.steps)  # a long run that started last would end alone
        return spread(self._finish, runs, self.device, workers)

    def _finish(self, arm: Arm, slot: Slot) -> Outcome:
        start = time.monotonic()
        from factory.study.ablation.run import Run  # only a worker needs torch

        run = Run(arm, slot, self.workspace, self.protocol)
        outcome = run.outcome(self.tables, self.conditions, with_curve=self.curves and "plain" in self.conditions)
        return outcome._replace(seconds=time.monotonic() - start)
