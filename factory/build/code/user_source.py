"""The files of a user's plugins and generator: those that the recipe's modules import, and no others."""

import re
from importlib import metadata
from pathlib import Path

from factory.build.code.requirements import is_from_an_index
from factory.prior.plugins import is_installed
from factory.prior.source import read_source

_PRIVATE = {
    "a secret": re.compile(
        rb"""(?i:token|secret|password|(api|access|secret)_?key)["']?\]?\s*(:\s*str\s*)?[:=]\s*["'][^"'\s]{8,}["']"""
        rb"|://[^/\s@]+@|\b(hf_|gh[pousr]_|github_pat_|sk-)[A-Za-z0-9_-]*[A-Za-z0-9]{24}|\bAKIA[0-9A-Z]{16}"
        rb"|PRIVATE KEY-----"
    ),
    "a path in a home folder": re.compile(rb"(?<![\w.])/(home|Users|root)/[\w.]"),
}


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


def private_line(files: dict[str, bytes]) -> str:
    """Where these files first seem to hold what should not be published. It is empty if they do not."""
    for name, source in files.items():
        for number, line in enumerate(source.splitlines(), 1):
            for kind, pattern in _PRIVATE.items():
                if pattern.search(line):
                    return f"line {number} of {name} seems to hold {kind}"
    return ""
