"""Scores a model on synthetic episodes beside a forest, and splits the result by their settings."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from factory.errors import FactoryError
from factory.prior.streams import keyed_rng
from factory.study.evaluation.groups import Settings, check_key, groups_by, settings_of
from factory.study.evaluation.models import Model
from factory.study.evaluation.references import FOREST, forest
from factory.study.evaluation.result import Evaluation
from factory.study.sampling import at_most
from factory.study.scoring.cuts import episode_cut
from factory.study.scoring.metrics import HEADLINES, Scores, margin, score_cuts, task_of
from factory.words import count
from manifests import Episode, Release
from manifests.sequence import EpisodeSlice

EPISODES = 200
EPISODES_IN_MEMORY = 32
LOWEST_R2 = -1.0  # R² has no lower bound, so one episode with a wild query would decide the mean of its group


class ScoredEpisode(NamedTuple):
    episode: int  # its index
    task: str
    settings: Settings
    scores: dict[str, Scores]  # by model


@dataclass(frozen=True, repr=False)
class EpisodeEvaluation(Evaluation):
    model: Model
    episodes: list[ScoredEpisode]
    keys: tuple[str, ...]
    skipped: dict[str, int]  # episodes, by reason
    seen_in_training: bool

    def by(self, *keys: str) -> "EpisodeEvaluation":
        """The same scores, split by each of these settings in turn. Nothing is scored again.

        Args:
            keys: Dotted keys of ω, such as "scm.family", or "shape.rows", "shape.features", "shape.classes" and
                "shape.support".
        """
        return replace(self, keys=_checked_keys(keys, [episode.settings for episode in self.episodes]))

    @property
    def results(self) -> list[dict[str, Any]]:
        """For each task, one row for all its episodes, and then one per group. A margin is half a 95% interval."""
        rows = []
        for task in sorted({episode.task for episode in self.episodes}):
            episodes = [episode for episode in self.episodes if episode.task == task]
            settings = [episode.settings for episode in episodes]
            splits = {"": {"all": list(range(len(episodes)))}} | {key: groups_by(key, settings) for key in self.keys}
            for key, groups in splits.items():
                for label, members in groups.items():
                    place = {"task": task, "metric": HEADLINES[task], "by": key, "group": label}
                    group = [episodes[member] for member in members]
                    row = place | {"episodes": len(group)} | self._means(group, HEADLINES[task])
                    if task == "classification":
                        losses = self._means(group, "log_loss")
                        row |= {"log_loss": losses.pop("score")} | {f"log_loss_{k}": v for k, v in losses.items()}
                    rows.append(row)
        return rows

    def summary(self) -> pd.DataFrame:
        return pd.DataFrame(self.results).set_index(["task", "metric", "by", "group"]).apply(pd.to_numeric)

    def to_pandas(self) -> pd.DataFrame:
        return pd.DataFrame(
            {"task": episode.task, "episode": episode.episode, "model": model, **scores}
            | {key: episode.settings.get(key) for key in self.keys}
            for episode in self.episodes
            for model, scores in episode.scores.items()
        )

    def to_dict(self) -> dict[str, Any]:
        return {"model": self.model.name, **self.model.facts, "results": self.results, "skipped": self.skipped}

    @property
    def notes(self) -> list[str]:
        notes = [f"Left out {count(n, 'episode')}: {reason}." for reason, n in self.skipped.items()]
        if any(episode.task == "regression" for episode in self.episodes):
            notes.append(f"An episode's R² counts as at least {LOWEST_R2:g}.")
        if self.seen_in_training:
            notes.append("The learner was trained on this release. Use one of another seed to see how it generalises.")
        return super().notes + notes

    def _means(self, episodes: Sequence[ScoredEpisode], metric: str) -> dict[str, Any]:
        def values(model: str) -> Any:
            return np.maximum([episode.scores[model][metric] for episode in episodes], LOWEST_R2)

        ours = values(self.model.role)
        row = {"score": float(ours.mean()), "margin": margin(ours)}
        if FOREST not in episodes[0].scores:
            return row
        gaps = ours - values(FOREST)
        return row | {"forest": float(values(FOREST).mean()), "gap": float(gaps.mean()), "gap_margin": margin(gaps)}


def evaluate_on_episodes(
    model: Model,
    source: Sequence[Episode],
    keys: Sequence[str],
    n: int | None,
    *,
    references: bool,
    on_progress: Callable[[int, int], None] = lambda done, total: None,
) -> EpisodeEvaluation:
    """Each of up to `n` episodes, sampled from all of `source`, is scored whole, with its own support and queries."""
    if n is not None and n < 1:
        raise FactoryError(f"at least one episode has to be scored, not {n}")
    sample = sorted(at_most(np.arange(len(source)), n or EPISODES, keyed_rng(0, "scored episodes")).tolist())
    # A first pass finds a wrong key before any model is fitted.
    settings, skipped = {}, dict[str, int]()
    for position in sample:
        if reason := _why_unscorable(episode := source[position], model):
            skipped[reason] = skipped.get(reason, 0) + 1
        else:
            settings[position] = settings_of(episode)
    if not settings:
        raise FactoryError(f"no episode can be scored: {', or '.join(skipped) or 'none was given'}")
    checked, positions, scored = _checked_keys(keys, list(settings.values())), list(settings), []
    for start in range(0, len(positions), EPISODES_IN_MEMORY):
        on_progress(start, len(positions))
        scored += _score([source[position] for position in positions[start:][:EPISODES_IN_MEMORY]], model, references)
    on_progress(len(positions), len(positions))
    release = source.whole if isinstance(source, EpisodeSlice) else source
    seen = isinstance(release, Release) and release.digest in model.trained_on
    return EpisodeEvaluation(model, scored, checked, skipped, seen)


def _why_unscorable(episode: Episode, model: Model) -> str | None:
    if not isinstance(episode, Episode):
        raise FactoryError(f"expected a release or a sequence of episodes, but found a {type(episode).__name__} in it")
    if task_of(episode) not in model.tasks:
        return f"the task is not {model.tasks[0]}"
    return None if episode_cut(episode) else "the support and the queries do not both have two target values"


def _checked_keys(keys: Sequence[str], settings: Sequence[Settings]) -> tuple[str, ...]:
    plain = tuple(dict.fromkeys(key.removeprefix("omega.") for key in keys))
    for key in plain:
        check_key(key, settings)
    return plain


def _score(episodes: Sequence[Episode], model: Model, references: bool) -> list[ScoredEpisode]:
    cuts = [cut for episode in episodes if (cut := episode_cut(episode))]
    scores = [
        {model.role: score_cuts(model.predictor(f"episode {episode.index}"), [cut])}
        for episode, cut in zip(episodes, cuts, strict=True)
    ]
    if references:
        for own, theirs in zip(scores, Parallel(-1)(delayed(score_cuts)(forest, [cut]) for cut in cuts), strict=True):
            own[FOREST] = theirs
    return [ScoredEpisode(e.index, task_of(e), settings_of(e), own) for e, own in zip(episodes, scores, strict=True)]
