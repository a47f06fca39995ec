"""Scores a model and a forest on trials of a recipe, and works out the recipe's new values."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from cluster import Pool
from factory.build.provenance import worker_environment
from factory.errors import FactoryError
from factory.recipes import Recipe
from factory.study.evaluation.models import Model
from factory.study.evaluation.on_episodes import LOWEST_R2, EpisodeEvaluation, evaluate_on_episodes
from factory.study.evaluation.references import FOREST
from factory.study.reweighting.keys import Key
from factory.study.reweighting.regret import FEWEST_EPISODES, Comparison, Split, compare_groups
from factory.study.reweighting.trials import Trials
from factory.study.scoring.metrics import HEADLINES, METRICS


class Move(NamedTuple):
    key: str
    before: Any  # weights are given as shares
    after: Any
    reasons: list[Comparison]


@dataclass(frozen=True)
class Reweighting:
    evaluation: EpisodeEvaluation
    comparisons: list[Comparison]  # the clearest difference first
    moves: list[Move]


def reweight(
    model: Model,
    recipe: Recipe,
    episodes: int,
    *,
    seed: int = 0,
    max_factor: float = 2,
    on_progress: Callable[[int, int], None] = lambda done, total: None,
) -> Reweighting:
    """Find the groups of settings in which a model's regret stands out, and shift weight towards more regret.

    Args:
        model: From `open_model`.
        recipe: From `load_recipe`.
        episodes: How many are scored.
        seed: Chooses them.
        max_factor: The most that a group's weight is multiplied or divided by.
        on_progress: It is called with the number of episodes done and their total.
    """
    if not 1 < max_factor < math.inf:
        raise FactoryError(f"--max-factor must be a number above 1, not {max_factor:g}")
    if episodes < 2 * FEWEST_EPISODES:
        raise FactoryError(f"comparing two groups takes at least {2 * FEWEST_EPISODES} episodes, not {episodes}")
    tasks = [task for task in METRICS if task in model.tasks and recipe.shape.task in (task, "mixed")]
    if not tasks:
        task = model.tasks[0]
        raise FactoryError(f"{model.name} is for {task}, and {recipe.name} makes no such episodes: add --task {task}")
    with Pool(1, worker_environment(recipe)) as pool:  # one is enough: a forest takes far longer than its episode
        trials = Trials(recipe, tasks, episodes, seed, pool)
        evaluation = evaluate_on_episodes(model, trials, (), episodes, references=True, on_progress=on_progress)
    comparisons = compare_groups([split for task in tasks for split in _splits(evaluation, trials, task)])
    comparisons.sort(key=lambda each: -abs(each.regret - each.others) / (each.margin or 1e-12))
    keys = {key.name: key for own in trials.keys.values() for key in own}
    moves = []
    for name in dict.fromkeys(each.key for each in comparisons if each.pull):
        move = move_of(keys[name], [each for each in comparisons if each.key == name], max_factor)
        if move.after != move.before:  # a short range of whole numbers may have no room for it
            moves.append(move)
    return Reweighting(evaluation, comparisons, moves)


def move_of(key: Key, comparisons: Sequence[Comparison], max_factor: float) -> Move:
    """Where both tasks were compared, each has half of the say."""
    reasons, tasks = [each for each in comparisons if each.pull], {each.task for each in comparisons}
    pulls = {label: sum(each.pull for each in reasons if each.group == label) / len(tasks) for label in key.groups()}
    factors = {label: max_factor**pull for label, pull in pulls.items()}
    return Move(key.name, key.reweighted({}), key.reweighted(factors), reasons)


def _splits(evaluation: EpisodeEvaluation, trials: Trials, task: str) -> Iterator[Split]:
    episodes = [episode for episode in evaluation.episodes if episode.task == task]
    forest, model = (
        np.maximum([episode.scores[name][HEADLINES[task]] for episode in episodes], LOWEST_R2)
        for name in (FOREST, evaluation.model.role)
    )
    for key in trials.keys[task]:
        read = np.array([key.was_read(episode.settings) for episode in episodes], bool)
        labels = np.array([trials.assigned[episode.episode][key.name] for episode in episodes], str)
        yield Split(task, key.name, labels[read], (forest - model)[read])
