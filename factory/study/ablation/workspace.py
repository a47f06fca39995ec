"""The folder of an ablation. Whatever it holds is named by what it depends on, and is made once, under a lock."""

import hashlib
import json
import re
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from factory.build import build_release
from factory.build.provenance import generator_identity
from factory.recipes import Recipe
from factory.study.files import key_of, write_whole
from factory.study.presets import STUDY_VERSION, EvaluationProtocol, Training
from factory.study.scoring.metrics import Scores
from factory.study.tables import RealTable
from factory.study.training.data import TrainingData, content_digest
from manifests import Release, open_release


@dataclass(frozen=True)
class Workspace:
    root: Path
    keep_releases: bool = False  # whether a release still serves after the generator's source has changed

    def release_folder(self, recipe: Recipe, seed: int) -> Path:
        """Releases of one recipe and seed are siblings, one for each state of the generator's code."""
        resolved, generator = recipe.model_dump(mode="json"), generator_identity(recipe.generator)
        # A baseline's episodes follow from its package and the shapes, whatever else a recipe holds.
        decisive = resolved if recipe.generator == "oprior" else [resolved["shape"], generator.libraries.get("tabicl")]
        name = re.sub(r"[^\w-]+", "-", recipe.name)
        family = f"{name}-seed{seed}-{key_of(recipe.generator, decisive, generator.prior_version)}"
        return self.root / "releases" / family / key_of(resolved, generator.model_dump())

    def release(self, recipe: Recipe, seed: int, n: int, workers: int) -> Release:
        """A release of at least `n` episodes, which is built or extended if there is none."""
        folder = self.release_folder(recipe, seed)
        older = folder.parent.glob("*/") if self.keep_releases or recipe.generator != "oprior" else ()
        candidates = [folder, *sorted(older, key=lambda path: -path.stat().st_mtime)]
        if found := _long_enough(candidates, n):
            return found
        with FileLock(folder.with_suffix(".lock")):
            if not _long_enough([folder], n):
                build_release(recipe, n, folder, seed, workers=workers)
        return open_release(folder)

    def episodes(self, release: Release, n: int) -> TrainingData:
        """The first `n`, named by their content: an edit that leaves them as they were costs no training."""
        note = self.root / "digests" / key_of(release.digest, n)
        if not note.exists():
            write_whole(note, content_digest(release, n).encode())
        return TrainingData(release, n, note.read_text())

    def run_folder(self, episodes: TrainingData, training: Training) -> Path:
        return self.root / "runs" / key_of(STUDY_VERSION, episodes.digest, training.model_dump())


def _long_enough(folders: list[Path], n: int) -> Release | None:
    releases = (open_release(folder) for folder in folders if (folder / "manifest.json").exists())
    return next((release for release in releases if len(release) >= n), None)


class ScoreFile:
    """One run's scores under one protocol and condition, by the name and content of each table."""

    def __init__(self, run_folder: Path, protocol: EvaluationProtocol, condition: str) -> None:
        cut = f"{protocol.cuts}x{protocol.context}+{protocol.queries}x{protocol.columns}"
        self._path = run_folder / f"{condition}-{cut}.json"
        self._scores: dict[str, Scores] = json.loads(self._path.read_bytes()) if self._path.exists() else {}

    def get(self, table: RealTable) -> Scores | None:
        return self._scores.get(_table_key(table))

    def put(self, table: RealTable, scores: Scores) -> Scores:
        self._scores[_table_key(table)] = scores
        write_whole(self._path, json.dumps(self._scores, indent=1).encode())
        return scores


def _table_key(table: RealTable) -> str:
    content = hashlib.sha256(table.x.tobytes() + table.y.tobytes() + table.categorical.tobytes())
    return f"{table.name}/{content.hexdigest()[:12]}"
