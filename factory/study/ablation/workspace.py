"""The folder of an ablation. Whatever it holds is named by what it depends on, and is made once, under a lock."""

import json
import re
from dataclasses import dataclass, field
from pathlib import Path

from filelock import FileLock

from factory.build import build_release
from factory.build.provenance import generator_identity
from factory.recipes import Recipe
from factory.study.files import key_of, write_whole
from factory.study.identity import Code, scoring_code, training_code
from factory.study.presets import EvaluationProtocol, Training
from factory.study.scoring.metrics import Scores
from factory.study.tables import RealTable
from factory.study.training.data import TrainingData, content_digest
from manifests import Release, open_release


class ScoreFile:
    """One learner's scores on each cut, under one protocol and condition, by the content of each table."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._scores: dict[str, list[Scores]] = json.loads(path.read_bytes()) if path.exists() else {}

    def get(self, table: RealTable) -> list[Scores] | None:
        return self._scores.get(table.digest)

    def put(self, table: RealTable, scores: list[Scores]) -> None:
        self._scores[table.digest] = scores
        write_whole(self._path, json.dumps(self._scores).encode())


@dataclass(frozen=True)
class Workspace:
    root: Path
    keep_releases: bool = False  # whether a release still serves after the generator's source has changed
    training_code: Code = field(default_factory=training_code)
    scoring_code: Code = field(default_factory=scoring_code)

    def release_folder(self, recipe: Recipe, seed: int) -> Path:
        """Releases of one recipe and seed are siblings, one for each state of the generator's code."""
        resolved, generator = recipe.model_dump(mode="json"), generator_identity(recipe)
        name = re.sub(r"[^\w-]+", "-", recipe.name)
        family = f"{name}-seed{seed}-{key_of(recipe.generator, resolved, generator.prior_version)}"
        return self.root / "releases" / family / key_of(resolved, generator.model_dump())

    def release(self, recipe: Recipe, seed: int, n: int, workers: int) -> Release:
        """A release of at least `n` episodes, which is built or extended if there is none."""
        folder = self.release_folder(recipe, seed)
        older = folder.parent.glob("*/") if self.keep_releases else ()
        candidates = [folder, *sorted(older, key=lambda path: -path.stat().st_mtime)]
        if found := _long_enough(candidates, n):
            return found
        with FileLock(folder.with_suffix(".lock")):
            if not _long_enough([folder], n):
                build_release(recipe, n, folder, seed, workers=workers)
        return open_release(folder)

    def training_data(self, release: Release, n: int) -> TrainingData:
        """The first `n` episodes, named by their content: an edit that leaves them as they were costs no training."""
        note = self.root / "digests" / key_of(self.training_code, release.digest, n)
        if not note.exists():
            write_whole(note, content_digest(release, n).encode())
        return TrainingData(release, n, note.read_text())

    def run_folder(self, data: TrainingData, training: Training, runtime: dict[str, str]) -> Path:
        """`runtime` is the kind of device and the precision, which both change the weights."""
        return self.root / "runs" / key_of(self.training_code, data.digest, training.model_dump(), runtime)

    def score_file(
        self, run_folder: Path, protocol: EvaluationProtocol, condition: str, step: int, stride: int = 1
    ) -> ScoreFile:
        """For the run's learner after `step`, on every `stride`-th cut."""
        key = key_of(self.scoring_code, protocol.model_dump(), stride)
        return ScoreFile(run_folder / f"{condition}-step{step}-{key}.json")


def _long_enough(folders: list[Path], n: int) -> Release | None:
    releases = (open_release(folder) for folder in folders if (folder / "manifest.json").exists())
    return next((release for release in releases if len(release) >= n), None)
