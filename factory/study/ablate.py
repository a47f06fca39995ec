"""Builds, trains and scores several priors under one budget, with one run on each core."""

import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

from joblib import cpu_count

from factory.errors import FactoryError
from factory.recipes import Recipe, load_recipe
from factory.study.metrics import METRICS, Scores, score_table, with_stressed_mean
from factory.study.presets import Protocol, Training, changed
from factory.study.subsets import of_tasks
from factory.study.tables import RealTable
from factory.study.workspace import Run, prepare_run, table_key


class Entry(NamedTuple):
    """One row of the comparison."""

    label: str
    recipe: Recipe
    training: Training
    episodes: int


class Outcome(NamedTuple):
    """One entry at one seed."""

    run: Run
    scores: dict[str, dict[str, Scores]]  # by condition and table


def parse_entry(label: str, settings: Sequence[str], training: Training, episodes: int | None) -> Entry:
    """A variant or recipe file, and after an @ its own number of steps. By default, each episode is seen once."""
    source, at, steps = label.rpartition("@")
    if at and steps.isdecimal():
        training = changed(training, steps=int(steps))
    else:
        source = label
    if episodes is not None and episodes < training.batch_size:
        raise FactoryError(f"{episodes} episodes are fewer than one batch of {training.batch_size}")
    return Entry(label, load_recipe(source, settings), training, episodes or training.steps * training.batch_size)


def scorable(entries: Sequence[Entry], tables: Sequence[RealTable]) -> list[RealTable]:
    """The tables of the kind of task that the entries share."""
    kinds = {entry.recipe.shape.task for entry in entries}
    if len(kinds) > 1:
        raise FactoryError(f"the recipes make different tasks ({', '.join(sorted(kinds))}): choose one with --task")
    return of_tasks(tables, METRICS if kinds == {"mixed"} else kinds)


@dataclass(frozen=True)
class Scoring:
    tables: Sequence[RealTable]
    protocol: Protocol
    conditions: Sequence[str]

    def lacking(self, run: Run, condition: str) -> list[RealTable]:
        known = run.scores(self.protocol, condition)
        return [table for table in self.tables if table_key(table) not in known]

    def outcome(self, run: Run) -> Outcome:
        stored = {condition: run.scores(self.protocol, condition) for condition in self.conditions}
        scores = {name: {t.name: known[table_key(t)] for t in self.tables} for name, known in stored.items()}
        return Outcome(run, with_stressed_mean(scores))


def ablate(
    entries: Sequence[Entry],
    seeds: Sequence[int],
    scoring: Scoring,
    root: Path,
    *,
    workers: int | None = None,
    device: str | None = None,
    tell: Callable[[str], None] = lambda _: None,
) -> dict[str, list[Outcome]]:
    """Each entry's outcome at each seed. Whatever `root` holds already is not done again."""
    runs: dict[str, list[Run]] = {entry.label: [] for entry in entries}
    started: dict[Path, Future[float]] = {}

    def announce(name: str, run: Run, future: Future[float]) -> None:
        if not future.cancelled() and not future.exception():
            tell(f"{name}: {_headline(scoring.outcome(run))} ({future.result():.0f} s of CPU)")

    pool = ProcessPoolExecutor(workers or cpu_count(), multiprocessing.get_context("spawn"), _start_worker)
    try:
        for seed in seeds:
            for entry in entries:  # the next release is built while earlier runs train
                run = prepare_run(root, entry.recipe, entry.episodes, changed(entry.training, seed=seed), workers)
                runs[entry.label].append(run)
                if run.folder not in started and any(scoring.lacking(run, c) for c in scoring.conditions):
                    tell(f"{entry.label}, seed {seed}: queued in {run.folder}")
                    started[run.folder] = pool.submit(_finish, run, scoring, device)
                    started[run.folder].add_done_callback(partial(announce, f"{entry.label}, seed {seed}", run))
        for future in as_completed(started.values()):
            future.result()
    except BrokenProcessPool:
        raise FactoryError("a training process was killed; if memory ran out, go on with fewer --workers") from None
    finally:
        pool.shutdown(cancel_futures=True)
    return {label: [scoring.outcome(run) for run in its_runs] for label, its_runs in runs.items()}


def _headline(outcome: Outcome) -> str:
    scores = next(iter(outcome.scores.values())).values()
    parts = []
    for metric, heading in (next(iter(metrics.items())) for metrics in METRICS.values()):
        if values := [score[metric] for score in scores if metric in score]:
            parts.append(f"{heading} {sum(values) / len(values):.4f}")
    return ", ".join(parts)


def _start_worker() -> None:
    """A worker ends at once with Ctrl-C or with its parent. Its checkpoint is at most a few seconds old."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)

    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _finish(run: Run, scoring: Scoring, device_name: str | None) -> float:
    """Train and score as far as is still needed, and return the CPU seconds that it took."""
    # Imported in the worker alone: the process that builds releases stays free of torch.
    from factory.study.predict import predict
    from factory.study.runtime import prepare
    from factory.study.train import train

    start, device = time.process_time(), prepare(device_name)
    with run.lock():
        checkpoint = train(run.episodes, run.training, scoring.protocol, run.checkpoint, device)
        learner = partial(predict, checkpoint.model(device))
        for condition in scoring.conditions:
            tables = scoring.lacking(run, condition)
            scores = {table_key(table): score_table(learner, table, scoring.protocol, condition) for table in tables}
            run.add_scores(scoring.protocol, condition, scores)
    return time.process_time() - start
