"""The code and libraries that decide a learner's weights and scores. Comments and layout do not count."""

from importlib import metadata
from pathlib import Path

from factory.prior.identity import code_digest

ROOT = Path(__file__).parents[2]
# A test holds these lists to what the code in them imports.
TRAINING_SOURCE = (
    "factory/study/learners",
    "factory/study/training",
    "factory/prior/kernels.py",
    "factory/prior/streams.py",
    "loaders",
)
SCORING_SOURCE = ("factory/study/scoring",)  # on top of the training's
LIBRARIES = ("llvmlite", "numba", "numpy", "torch")

Code = dict[str, str]  # the digest of each part of the source, and the version of each library


def training_code() -> Code:
    return _digests(TRAINING_SOURCE) | {library: metadata.version(library) for library in LIBRARIES}


def scoring_code() -> Code:
    return _digests(SCORING_SOURCE)


def changed_parts(before: Code, now: Code) -> str:
    """Their names, for a message. It is empty if nothing has changed."""
    return ", ".join(part for part in before | now if before.get(part) != now.get(part))


def source_files(part: str) -> list[Path]:
    path = ROOT / part
    return sorted(path.rglob("[!.]*.py")) if path.is_dir() else [path]


def _digests(parts: tuple[str, ...]) -> Code:
    return {part: code_digest(source_files(part)) for part in parts}
