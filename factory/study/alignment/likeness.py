"""Releases measured against real tables: what `factory align` prints and `factory report` draws."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import PurePosixPath
from typing import Any

from factory.study.alignment.align import EPISODES_PER_ITERATION, ITERATIONS, Alignment, align
from factory.study.alignment.survey import RealSurvey, Survey, survey_release, survey_tables
from factory.study.difficulty import Profile, profile
from factory.study.tables import RealTable
from manifests import Release


@dataclass(frozen=True)
class MeasuredRelease:
    label: str
    release: Release
    survey: Survey
    by_table: dict[str, Alignment]
    mean: Alignment
    difficulty: Profile


@dataclass(frozen=True)
class Likeness:
    entries: list[MeasuredRelease]
    reference: RealSurvey
    difficulty: Profile  # of the real tables
    iterations: int
    episodes: int  # per iteration
    seed: int

    def as_json(self) -> dict[str, Any]:
        releases = [
            {
                "label": entry.label,
                "uri": entry.release.uri,
                "digest": entry.release.digest,
                "alignment": {name: asdict(alignment) for name, alignment in entry.by_table.items()},
                "mean": asdict(entry.mean),
                "difficulty": asdict(entry.difficulty),
            }
            for entry in self.entries
        ]
        real = {"tables": list(self.reference.structures), "difficulty": asdict(self.difficulty)}
        protocol = {"iterations": self.iterations, "episodes": self.episodes, "seed": self.seed}
        return {**protocol, "releases": releases, "real": real}


def measure_likeness(
    releases: Sequence[Release],
    tables: Sequence[RealTable],
    iterations: int = ITERATIONS,
    episodes: int = EPISODES_PER_ITERATION,
    seed: int = 0,
) -> Likeness:
    reference = survey_tables(tables, seed)
    entries = []
    for label, release in zip(_labels(releases), releases, strict=True):
        survey = survey_release(release, iterations * episodes, seed)
        by_table, mean = align(survey.structures, reference.structures, iterations)
        entries.append(MeasuredRelease(label, release, survey, by_table, mean, profile(survey.tasks)))
    return Likeness(entries, reference, profile(reference.tasks), iterations, episodes, seed)


def _labels(releases: Sequence[Release]) -> list[str]:
    """Recipe names if they tell the releases apart, or else folder names, or else positions."""
    names = [release.name for release in releases]
    for labels in names, [PurePosixPath(release.uri).name for release in releases]:
        if len(set(labels)) == len(releases):
            return labels
    return [f"{name} ({position})" for position, name in enumerate(names, start=1)]
