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
from factory.study.presets import Protocol, Training, changed, check_size
from factory.study.scoring.cuts import cuts_of
from factory.study.scoring.metrics import METRICS, Predictor, Scores, score_table, with_stressed_mean
from factory.study.scoring.subsets import of_tasks
from factory.study.tables import RealTable
from factory.study.training.data import Episodes

_WORKER_ENVIRONMENT = {
    "RAY_ADDRESS": "",  # the folder is on this machine, so its releases are built here
    **ONE_THREAD,
    **KEEP_FREED_MEMORY,
}


class Entry(NamedTuple):
    """One row of the comparison."""

    label: str
    recipe: Recipe
    training: Training
    episodes: int


class Outcome(NamedTuple):
    """One entry at one seed."""

    label: str
    seed: int
    release: str
    checkpoint: Path
    scores: dict[str, dict[str, Scores]]  # by condition and table
    seconds: float


def parse_entry(label: str, settings: Sequence[str], training: Training, episodes: int | None) -> Entry:
    """A variant or recipe file, and after an @ its own number of steps. By default, each episode is seen once."""
    source, at, steps = label.rpartition("@")
    if at and steps.isdecimal():
        training = changed(training, steps=int(steps))
    else:
        source = label
    if episodes is not None and episodes < training.batch_size:
        raise FactoryError(f"{episodes} episodes are fewer than one batch of {training.batch_size}")
    recipe = load_recipe(source, settings)
    require_generator(recipe.generator)
    check_size(recipe.shape, training)
    return Entry(label, recipe, training, episodes or training.steps * training.batch_size)


def scorable(entries: Sequence[Entry], tables: Sequence[RealTable]) -> list[RealTable]:
    """The tables of the kind of task that the entries share."""
    kinds = {entry.recipe.shape.task for entry in entries}
    if len(kinds) > 1:
        raise FactoryError(f"the recipes make different tasks ({', '.join(sorted(kinds))}): choose one with --task")
    return of_tasks(tables, METRICS if kinds == {"mixed"} else kinds)


@dataclass(frozen=True)
class Ablation:
    workspace: Workspace
    tables: Sequence[RealTable]
    protocol: Protocol
    conditions: Sequence[str]
    device: str | None = None

    def __post_init__(self) -> None:
        for table in self.tables:  # one that cannot be cut is refused now, not after hours of training
            cuts_of(table, self.protocol)

    def run(self, entries: Sequence[Entry], seeds: Sequence[int], workers: int | None = None) -> Iterator[Outcome]:
        """Each entry at each seed, as they finish. Whatever the workspace holds already is not done again."""
        runs = [entry._replace(training=changed(entry.training, seed=seed)) for seed in seeds for entry in entries]
        workers = workers or usable_cpus()
        try:
            with Pool(workers, _WORKER_ENVIRONMENT) as pool:
                yield from pool.map(functools.partial(self._finish, builders=max(1, workers // len(runs))), runs)
        except SchedulerError as error:
            raise FactoryError(str(error)) from error

    def _finish(self, entry: Entry, builders: int) -> Outcome:
        start, seed = time.monotonic(), entry.training.seed
        release = self.workspace.release(entry.recipe, seed, entry.episodes, builders)
        episodes = self.workspace.episodes(release, entry.episodes)
        folder = self.workspace.run_folder(episodes, entry.training)
        checkpoint = folder / "checkpoint.pt"
        learner = functools.cache(lambda: self._trained(episodes, entry.training, checkpoint))
        scores = {}
        with FileLock(folder / "lock"):
            for condition in self.conditions:
                kept = ScoreFile(folder, self.protocol, condition)
                scores[condition] = {
                    table.name: kept.get(table)
                    or kept.put(table, score_table(learner(), table, self.protocol, condition))
                    for table in self.tables
                }
        return Outcome(entry.label, seed, release.uri, checkpoint, with_stressed_mean(scores), time.monotonic() - start)

    def _trained(self, episodes: Episodes, training: Training, path: Path) -> Predictor:
        # Imported late, so that a run whose scores are all kept does not wait for torch.
        from factory.study.learners.runtime import prepare
        from factory.study.scoring.predict import predict
        from factory.study.training.train import train

        device = prepare(self.device)
        return functools.partial(predict, train([episodes], training, self.protocol, path, device).model(device))
