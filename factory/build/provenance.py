"""Identifies the code that generates a recipe's episodes."""

import json
import os
from collections.abc import Container, Iterable, Iterator
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cluster import SETUP_VARIABLE
from factory.build.project import this_project
from factory.prior.identity import KEEP_FREED_MEMORY, ONE_THREAD, PRIOR_VERSION, without_off_modules
from factory.prior.plugins import OUR_PACKAGES, PATH_VARIABLE, built_in_files, source_files, uninstalled_folders
from factory.prior.source import Definition, Lookup, Statement, code_in_use, digest_of, statements_of
from manifests.schema import Generator

if TYPE_CHECKING:
    from factory.recipes import Recipe

_LIBRARIES = ("igraph", "numba", "numpy", "scipy")
_XGBOOST_BUILDS = ("xgboost", "xgboost-cpu")  # they fit equal trees, and install into the same folder
_SOURCE_OF = "source of "  # starts the name under which the digest of a user's package is listed among the libraries


def generator_identity(recipe: "Recipe") -> Generator:
    """Digests of the code that the recipe uses, and the versions of its libraries.

    Recipe files are left out, since a release records its resolved recipe.
    """
    ours = built_in_files()
    theirs = user_files(recipe)
    statements = _statements_in_use(recipe, ours | theirs)
    user_code = [statement for statement in statements if statement.module in theirs]
    names = [*_LIBRARIES, *recipe.maker.libraries, *_distributions(recipe.user_modules, user_code)]
    libraries = {name: version for name in names if name not in _XGBOOST_BUILDS and (version := _version(name))}
    if any(name in _XGBOOST_BUILDS for name in names):
        libraries |= _xgboost_version()
    for package in sorted({_package(statement.module) for statement in user_code}):
        own = (statement for statement in user_code if _package(statement.module) == package)
        libraries[_SOURCE_OF + package] = digest_of(own)[:16]
    return Generator(
        prior_version=PRIOR_VERSION,
        package_version=this_project().version,
        source_digest=digest_of(statement for statement in statements if statement.module in ours),
        libraries=libraries,
    )


def user_sources(generator: Generator) -> dict[str, str]:
    return {name: digest for name, digest in generator.libraries.items() if name.startswith(_SOURCE_OF)}


def library_versions(generator: Generator) -> dict[str, str]:
    return {name: version for name, version in generator.libraries.items() if not name.startswith(_SOURCE_OF)}


def library_version(name: str) -> str | None:
    """Of the installed one, as `generator_identity` records it."""
    return _xgboost_version().get(name) if name == "xgboost" else _version(name) if name else None


def installed_distributions(generator: Generator) -> list[str]:
    """The names under which the installed generator's libraries can be installed again."""
    versions = library_versions(generator)
    builds = [name for name in _XGBOOST_BUILDS if "xgboost" in versions and _version(name) == versions["xgboost"]]
    return [*(name for name in versions if name != "xgboost"), *builds[-1:]]


def worker_environment(recipe: "Recipe") -> dict[str, str]:
    """The variables that a generating process must start with."""
    folders = uninstalled_folders(recipe.user_modules)
    search = {PATH_VARIABLE: os.pathsep.join(folders)} if folders else {}
    pinning = {SETUP_VARIABLE: "factory.pinning:pin_worker"}
    return ONE_THREAD | KEEP_FREED_MEMORY | pinning | dict(recipe.maker.environment) | search


def unused_plugin_parts(recipe: "Recipe") -> set[str]:
    """The names of the plugins' mechanisms and families that no episode of this recipe can use."""
    statements = _statements_in_use(recipe, built_in_files() | user_files(recipe))
    in_use = {(statement.module, name) for statement in statements for name in statement.defines}
    unused = {place for path in user_files(recipe).items() for place in _definitions(*path)} - in_use
    scm = [part for part in recipe.parts.all if part.group == "scm"]
    used = {part.name for part in scm if (part.__module__, part.__qualname__) not in unused}
    return {part.name for part in scm} - used


def _definitions(module: str, path: Path) -> set[Definition]:
    return {(module, name) for statement in statements_of(module, path) for name in statement.defines}


def user_files(recipe: "Recipe") -> dict[str, Path]:
    return {module: path for name in recipe.user_modules for module, path in source_files(name).items()}


def _statements_in_use(recipe: "Recipe", files: dict[str, Path]) -> list[Statement]:
    from factory.prior import Mechanism

    chosen, users = recipe.chosen_parts(), user_files(recipe)
    statements = _statements_for(chosen, recipe, files, users)
    if any("mechanism" in each.computed_calls for each in statements if each.module in users):
        # `model.mechanism(name)` may find any of them.
        return _statements_for(chosen | set(recipe.parts.of(Mechanism).values()), recipe, files, users)
    return statements


def _statements_for(
    chosen: set[Any], recipe: "Recipe", files: dict[str, Path], users: Container[str]
) -> list[Statement]:
    places = {part: (part.__module__, part.__qualname__) for part in recipe.parts.all}
    used = [*recipe.maker.code, ("factory.prior.pipeline", "generate"), *(places[part] for part in chosen)]
    # Code may still reach a part of the SCM by its name, and that part may choose others by theirs.
    unused = {
        place: Lookup(part.name if part.group == "scm" else None, {other.name for other in recipe.weighted_by(part)})
        for part, place in places.items()
        if part not in chosen
    }
    return code_in_use(files, used, unused, users)


def _distributions(modules: list[str], user_code: list[Statement]) -> list[str]:
    """The installed packages that hold the user's modules, or that those import."""
    packages = {_package(name) for name in (*modules, *(name for each in user_code for name in each.imports))}
    owners = metadata.packages_distributions() if packages else {}
    return sorted({owner for package in packages - OUR_PACKAGES for owner in owners.get(package, ())})


def _package(module: str) -> str:
    return module.partition(".")[0]


def _version(distribution: str) -> str | None:
    try:
        return metadata.version(distribution)
    except metadata.PackageNotFoundError:
        return None


def _xgboost_version() -> dict[str, str]:
    """From the package's own file: with both builds installed, the metadata cannot tell which one was written last."""
    package = find_spec("xgboost")
    file = Path(package.origin).with_name("VERSION") if package and package.origin else None
    return {"xgboost": file.read_text().strip()} if file and file.is_file() else {}


def generator_differences(recorded: Generator, here: Generator) -> list[str]:
    """The package version is left out: by itself it changes no episode."""
    old, new = (side.model_dump(exclude={"package_version"}) for side in (recorded, here))
    return list(differences(old, new))


def recipe_differences(recorded: dict[str, Any], wanted: dict[str, Any], unused: Iterable[str] = ()) -> list[str]:
    """Only what decides episodes: not the modules that are off, nor parts of the SCM that are new or `unused`."""
    old, new = map(without_off_modules, (recorded, wanted))
    for name in unused:
        for side in (old, new):
            (side.get("scm") or {}).pop(name, None)
    for section in ("scm", "realism", "shift"):
        before, after = old.get(section), new.get(section)
        if isinstance(before, dict) and isinstance(after, dict):
            for name in before.keys() ^ after.keys():
                # If a new part of the SCM is used, the weights that choose it differ too.
                before[name], after[name] = (
                    {"on": section != "scm" and name in side} for side in (set(before), set(after))
                )
    return list(differences(old, new, "recipe"))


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
