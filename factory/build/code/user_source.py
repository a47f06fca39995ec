"""The files of a user's plugins and generator: those that the recipe's modules import, and no others."""

from importlib import metadata
from pathlib import Path

from factory.build.code.requirements import is_from_an_index
from factory.prior.plugins import is_installed
from factory.prior.source import read_source


def user_source(modules: dict[str, Path]) -> dict[str, bytes]:
    """By path on Python's search path. A package that an index supplied is pinned instead."""
    installed = {module.partition(".")[0] for module, path in modules.items() if is_installed(path)}
    owners = metadata.packages_distributions() if installed else {}
    pinned = {
        package
        for package in installed
        if any(is_from_an_index(metadata.distribution(owner)) for owner in owners.get(package, ()))
    }
    return {
        module.replace(".", "/") + ("/__init__.py" if path.name == "__init__.py" else ".py"): read_source(path)
        for module, path in sorted(modules.items())
        if module.partition(".")[0] not in pinned
    }
