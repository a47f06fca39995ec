"""Builds, trains and scores several priors under one budget, with one run on each core."""

import functools
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock

from cluster import Pool, SchedulerError, usable_cpus
from factory.build.provenance import require_generator
from factory.errors import FactoryError
from factory.prior.identity import KEEP_FREED_MEMORY, ONE_THREAD
from factory.recipes import Recipe, load_recipe
from factory.study.ablation.workspace import ScoreFile, Workspace
from factory.study.presets import EvaluationProtocol, Training, check_size, with_changes
from factory.study.scoring.cuts import cuts_of
from factory.study.scoring.metrics import METRICS, Predictor, Scores, score_table, with_stressed_mean
from factory.study.scoring.subsets import of_tasks
from factory.study.tables import RealTable
from factory.study.training.data import TrainingData

_WORKER_ENVIRONMENT = {
    "RAY_ADDRESS": "",  # the folder is on this machine, so its releases are built here
    **ONE_THREAD,
    **KEEP_FREED_MEMORY,
}


class Arm(NamedTuple):
    """A prior and its training budget: one row of the comparison."""

    label: str
    recipe: Recipe
    training: Training
    episodes: int


class Outcome(NamedTuple):
    """One arm at one seed."""

    label: str
    seed: int
    release: str
    checkpoint: Path
    scores: dict[str, dict[str, Scores]]  # by condition and table
    seconds: float


def parse_arm(label: str, settings: Sequence[str], training: Training, episodes: int | None) -> Arm:
    """A variant or recipe file, and after an @ its own number of steps. By default, each episode is seen once."""
    source, at, steps = label.rpartition("@")
    if at and steps.isdecimal():
        training = with_changes(training, steps=int(steps))
    else:
        source = label
    if episodes is not None and episodes < training.batch_size:
        raise FactoryError(f"{episodes} episodes are fewer than one batch of {training.batch_size}")
    recipe = load_recipe(source, settings)
    require_generator(recipe.generator)
    check_size(recipe.shape, training)
    return Arm(label, recipe, training, episodes or training.steps * training.batch_size)


def scorable(arms: Sequence[Arm], tables: Sequence[RealTable]) -> list[RealTable]:
    """The tables of the kind of task that the arms share."""
    kinds = {arm.recipe.shape.task for arm in arms}
    if len(kinds) > 1:
        raise FactoryError(f"the recipes make different tasks ({', '.join(sorted(kinds))}): choose one with --task")
    return of_tasks(tables, METRICS if kinds == {"mixed"} else kinds)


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
        episodes = self.workspace.episodes(release, arm.episodes)
        folder = self.workspace.run_folder(episodes, arm.training)
        checkpoint = folder / "checkpoint.pt"
        learner = functools.cache(lambda: self._trained(episodes, arm.training, checkpoint))
        scores = {}
        with FileLock(folder / "lock"):
            for condition in self.conditions:
                kept = ScoreFile(folder, self.protocol, condition)
                scores[condition] = {
                    table.name: kept.get(table)
                    or kept.put(table, score_table(learner(), table, self.protocol, condition))
                    for table in self.tables
                }
        return Outcome(arm.label, seed, release.uri, checkpoint, with_stressed_mean(scores), time.monotonic() - start)

    def _trained(self, episodes: TrainingData, training: Training, path: Path) -> Predictor:
        # Imported late, so that a run whose scores are all kept does not wait for torch.
        from factory.study.learners.runtime import prepare
        from factory.study.scoring.predict import predict
        from factory.study.training.train import train

        device = prepare(self.device)
        return functools.partial(predict, train([episodes], training, self.protocol, path, device).model(device))
