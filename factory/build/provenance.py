"""Identifies the code and the arithmetic that generate episodes."""

import json
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path
from typing import Any

from factory.errors import require_extra
from factory.prior.identity import PRIOR_VERSION
from manifests.schema import Generator, sha256

_PACKAGE = Path(__file__).parents[1]
_LIBRARIES = ("igraph", "numba", "numpy", "scikit-learn", "scipy", "xgboost", "xgboost-cpu")


def generator_identity(generator: str) -> Generator:
    """Recipe files are left out of the source digest, since a release records its resolved recipe."""
    baseline = generator != "oprior"
    files = (_PACKAGE / "prior").rglob("*.py")
    sources = [f"{path.relative_to(_PACKAGE).as_posix()}\0{path.read_text('utf-8')}\0" for path in sorted(files)]
    versions = {name: _version(name) for name in _LIBRARIES + ("tabicl", "torch") * baseline}
    return Generator(
        prior_version=PRIOR_VERSION,
        package_version=_version("episode-factory") or "unknown",
        source_digest=sha256("".join(sources).encode()),
        libraries={name: version for name, version in versions.items() if version},
    )


def require_generator(generator: str) -> None:
    if generator != "oprior":
        require_extra("baselines", "tabicl")


def _version(distribution: str) -> str | None:
    try:
        return metadata.version(distribution)
    except metadata.PackageNotFoundError:
        return None


def generator_differences(recorded: Generator, here: Generator) -> list[str]:
    """The package version is left out: by itself it changes no episode."""
    old, new = (side.model_dump(exclude={"package_version"}) for side in (recorded, here))
    return list(differences(old, new))


def differences(recorded: Any, here: Any, key: str = "") -> Iterator[str]:
    if isinstance(recorded, dict) and isinstance(here, dict):
        for name in recorded | here:
            yield from differences(recorded.get(name), here.get(name), f"{key}.{name}".lstrip("."))
    elif recorded != here:
        yield f"{key} is {_brief(recorded)}, not {_brief(here)}"


def listed(found: list[str], most: int = 4) -> str:
    return "; ".join(found[:most]) + (f"; and {len(found) - most} more" if len(found) > most else "")


def _brief(value: Any) -> str:
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= 40 else f"{text[:16]}…"
