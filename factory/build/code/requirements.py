"""Exact requirements: names and versions alone, so that no path, URL or option goes in or comes out."""

import contextlib
import re
from collections.abc import Iterable
from importlib import metadata

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from factory.build.project import NAME, this_project
from factory.errors import FactoryError

# Stricter than pip, which takes `a==1.zip` for a file.
_PIN = re.compile(r"[a-z0-9][a-z0-9-]*==([0-9]+!)?[0-9]+(\.[0-9]+)*((a|b|rc)[0-9]+)?(\.post[0-9]+)?(\.dev[0-9]+)?")


def is_pin(text: str) -> bool:
    return bool(_PIN.fullmatch(text))


def our_requirements() -> list[Requirement]:
    """Those that belong to no extra."""
    declared = map(Requirement, this_project().requirements)
    return [requirement for requirement in declared if "extra" not in str(requirement.marker)]


def requirements_text(libraries: Iterable[str]) -> bytes:
    """The installed version of all that Episode Factory and a generator's `libraries` need."""
    ours = _with_dependencies(requirement for requirement in our_requirements() if _applies(requirement, ""))
    lines = []
    for name, distribution in sorted((_with_dependencies(map(Requirement, libraries)) | ours).items()):
        pin = f"{name}=={distribution.version.partition('+')[0]}"  # a local label is on no index
        # An index may hold a stranger's package under the name of a user's own.
        installable = is_pin(pin) and (name in ours or is_from_an_index(distribution))
        lines.append(f"{pin}\n" if installable else f"# {name} did not come from an index\n")
    return "".join(lines).encode()


def checked_pins(text: bytes, where: str) -> list[str]:
    """The requirements that a release stores. Raises FactoryError if they hold anything but pins and comments."""
    lines = text.decode(errors="replace").splitlines()
    for number, line in enumerate(lines, 1):
        if not is_pin(line) and not line.startswith("# "):
            raise FactoryError(f"line {number} of {where} is not of the form NAME==VERSION, so nothing was installed")
    return list(filter(is_pin, lines))


def is_from_an_index(distribution: metadata.Distribution) -> bool:
    """As opposed to a folder, a file or Git. conda records the folder in which it built a package."""
    return not distribution.read_text("direct_url.json") or "conda" in (distribution.read_text("INSTALLER") or "")


def _with_dependencies(roots: Iterable[Requirement]) -> dict[str, metadata.Distribution]:
    found: dict[str, metadata.Distribution] = {}
    waiting, seen = list(roots), set()
    while waiting:
        requirement = waiting.pop()
        name = canonicalize_name(requirement.name)
        for extra in {"", *requirement.extras}:
            if name != NAME and (name, extra) not in seen:
                seen.add((name, extra))
                with contextlib.suppress(metadata.PackageNotFoundError):  # then the build did without it
                    found[name] = metadata.distribution(name)
                    waiting += _needs(found[name], extra)
    return found


def _needs(distribution: metadata.Distribution, extra: str) -> list[Requirement]:
    needs = []
    for text in distribution.requires or ():
        if not extra and "extra ==" in text:  # most lines, and slow to parse
            continue
        with contextlib.suppress(InvalidRequirement):
            if _applies(requirement := Requirement(text), extra):
                needs.append(requirement)
    return needs


def _applies(requirement: Requirement, extra: str) -> bool:
    return not requirement.marker or requirement.marker.evaluate({"extra": extra})
