"""One run of an ablation, in a worker process: it builds, trains and scores whatever the workspace lacks."""

import functools
from collections.abc import Sequence
from pathlib import Path

import torch
from filelock import FileLock

from factory.errors import FactoryError
from factory.study.ablation.arms import Arm
from factory.study.ablation.outcome import CURVE_STRIDE, CurvePoint, Outcome, curve_steps
from factory.study.ablation.slots import Slot
from factory.study.ablation.workspace import Workspace
from factory.study.identity import changed_parts, scoring_code, training_code
from factory.study.learners import Learner
from factory.study.learners.runtime import mixed_precision, prepare
from factory.study.presets import EvaluationProtocol, with_changes
from factory.study.scoring.cuts import cuts_of
from factory.study.scoring.metrics import Scores, mean_scores, score_each_cut, with_stressed_mean
from factory.study.scoring.predict import predict
from factory.study.tables import RealTable
from factory.study.training.checkpoint import Checkpoint
from factory.study.training.train import train

# Read just after the imports. Later edits do not reach this process, and so do no harm.
_IMPORTED_CODE = training_code() | scoring_code()


class Run:
    """One arm at one seed, on one device. Making it builds the arm's release."""

    def __init__(self, arm: Arm, slot: Slot, workspace: Workspace, protocol: EvaluationProtocol) -> None:
        if edited := changed_parts(workspace.training_code | workspace.scoring_code, _IMPORTED_CODE):
            raise FactoryError(f"{edited} changed while the ablation was running: run the same command again")
        self.arm, self.workspace, self.protocol = arm, workspace, protocol
        self.device = prepare(slot.device)
        if self.device.type == "cuda":
            torch.cuda.set_device(self.device)  # the precision follows the current device
        self.runtime = runtime_of(self.device)
        release = workspace.release(arm.recipe, arm.training.seed, arm.episodes, slot.builders)
        self.data = workspace.training_data(release, arm.episodes)
        self.folder = workspace.run_folder(self.data, arm.training, self.runtime)

    def outcome(self, tables: Sequence[RealTable], conditions: Sequence[str], *, with_curve: bool) -> Outcome:
        last, curve = self.arm.training.steps, []
        with FileLock(self.folder / "lock"):
            by_cut = {condition: self._scores(tables, condition, last) for condition in conditions}
            for step in curve_steps(last) if with_curve else ():
                if step == last:
                    point = {name: cuts[::CURVE_STRIDE] for name, cuts in by_cut["plain"].items()}
                else:
                    point = self._scores(tables, "plain", step, CURVE_STRIDE)
                curve.append(CurvePoint(step, _means(point)))
        scores = with_stressed_mean({condition: _means(by_table) for condition, by_table in by_cut.items()})
        label, seed = self.arm.label, self.arm.training.seed
        return Outcome(label, seed, self.data.release.uri, self._path(last), self.runtime, scores, curve)

    def _scores(
        self, tables: Sequence[RealTable], condition: str, step: int, stride: int = 1
    ) -> dict[str, list[Scores]]:
        """By table, the scores of the learner after `step` on every `stride`-th cut."""
        kept = self.workspace.score_file(self.folder, self.protocol, condition, step, stride)
        if unscored := [table for table in tables if kept.get(table) is None]:
            predictor = functools.partial(predict, self._learner(step))
            for table in unscored:
                kept.put(table, score_each_cut(predictor, cuts_of(table, self.protocol, condition)[::stride]))
        return {table.name: kept.get(table) or [] for table in tables}

    def _learner(self, step: int) -> Learner:
        finished = self._finished_checkpoint
        return (finished if step == finished.step else Checkpoint.load(self._path(step))).model(self.device)

    @functools.cached_property
    def _finished_checkpoint(self) -> Checkpoint:
        training, code = self.arm.training, self.workspace.training_code
        snapshots = {step: self._path(step) for step in curve_steps(training.steps) if step < training.steps}
        # A checkpoint's protocol is its default on any tables, and only some are in time order.
        protocol, path = with_changes(self.protocol, time_ordered=False), self._path(training.steps)
        return train([self.data], training, protocol, path, self.device, code=code, snapshots=snapshots)

    def _path(self, step: int) -> Path:
        return self.folder / ("checkpoint.pt" if step == self.arm.training.steps else f"step-{step}.pt")


def runtime_of(device: torch.device) -> dict[str, str]:
    """The kind of device, and the precision of a learner's products there."""
    one = torch.ones(1, 1, device=device)
    with mixed_precision(device):
        return {"device": device.type, "precision": str((one @ one).dtype).removeprefix("torch.")}


def _means(by_table: dict[str, list[Scores]]) -> dict[str, Scores]:
    return {name: mean_scores(cuts) for name, cuts in by_table.items()}
