"""The running copy of Episode Factory, whether it was installed from a wheel or is a checkout."""

import contextlib
import functools
import tomllib
from importlib import metadata
from pathlib import Path
from typing import NamedTuple

NAME = "episode-factory"
ROOT = Path(__file__).parents[2]  # holds our packages


class Project(NamedTuple):
    version: str
    requirements: list[str]


@functools.cache
def this_project() -> Project:
    # A checkout's own file comes first: the metadata of an editable install is as old as the install.
    with contextlib.suppress(OSError, ValueError, KeyError):
        declared = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
        if declared["name"] == NAME:
            return Project(declared["version"], declared["dependencies"])
    with contextlib.suppress(metadata.PackageNotFoundError):
        installed = metadata.metadata(NAME)
        return Project(installed["Version"], installed.get_all("Requires-Dist", []))
    return Project("0", [])
