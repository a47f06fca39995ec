"""The folder of an ablation. Whatever it holds is named by what it depends on, and is made once, under a lock."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from factory.build import build_release
from factory.identity import PRIOR_VERSION
from factory.recipes import Recipe
from factory.study.episodes import Episodes, content_digest
from factory.study.files import key_of, write_whole
from factory.study.metrics import Scores
from factory.study.presets import STUDY_VERSION, Protocol, Training
from factory.study.tables import RealTable
from manifests import open_release


@dataclass(frozen=True)
class Run:
    """One learner trained on one set of episodes, and its scores."""

    folder: Path
    episodes: Episodes
    training: Training

    @property
    def checkpoint(self) -> Path:
        return self.folder / "checkpoint.pt"

    def lock(self) -> FileLock:
        return FileLock(self.folder / "lock")

    def scores(self, protocol: Protocol, condition: str) -> dict[str, Scores]:
        """The scores made so far, by `table_key`."""
        path = self._scores_path(protocol, condition)
        return json.loads(path.read_bytes()) if path.exists() else {}

    def add_scores(self, protocol: Protocol, condition: str, scores: dict[str, Scores]) -> None:
        content = json.dumps(self.scores(protocol, condition) | scores, indent=1)
        write_whole(self._scores_path(protocol, condition), content.encode())

    def _scores_path(self, protocol: Protocol, condition: str) -> Path:
        return (
            self.folder / f"{condition}-{protocol.cuts}x{protocol.context}+{protocol.queries}x{protocol.columns}.json"
        )


def table_key(table: RealTable) -> str:
    content = hashlib.sha256(table.x.tobytes() + table.y.tobytes() + table.categorical.tobytes())
    return f"{table.name}/{content.hexdigest()[:12]}"


def prepare_run(root: Path, recipe: Recipe, n: int, training: Training, workers: int | None) -> Run:
    """Build or extend the release that this run needs, and name the run by the content of its first `n` episodes."""
    release = open_release(_release(root, recipe, n, training.seed, workers))
    note = root / "digests" / key_of(release.digest, n)
    if not note.exists():
        write_whole(note, content_digest(release, n).encode())
    digest = note.read_text()
    folder = root / "runs" / key_of(STUDY_VERSION, digest, training.model_dump())
    return Run(folder, Episodes(release, n, digest), training)


def _release(root: Path, recipe: Recipe, n: int, seed: int, workers: int | None) -> str:
    name = f"{recipe.name}-seed{seed}-{key_of(PRIOR_VERSION, recipe.model_dump(mode='json'))}"
    folder = root / "releases" / name

    def long_enough() -> bool:
        return (folder / "manifest.json").exists() and len(open_release(folder)) >= n

    if not long_enough():
        with FileLock(root / "locks" / name):
            if not long_enough():
                build_release(recipe, n, str(folder), seed=seed, workers=workers)
    return str(folder)
