"""Finds and imports users' code."""

import importlib
import importlib.util
import os
import sys
import sysconfig
import traceback
from collections.abc import Iterable, Iterator
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType

from factory.errors import FactoryError
from factory.prior.source import statements_of

# Tells workers where the driver found code that is not installed.
PATH_VARIABLE = "FACTORY_PLUGIN_PATH"
OUR_PACKAGES = {"factory", "manifests", "loaders", "cluster"}


def search_folder(folder: str | os.PathLike[str]) -> None:
    """Look in `folder` for users' modules. It comes last, so that it can hide no installed package."""
    if (absolute := os.fspath(Path(folder).absolute())) not in sys.path:
        sys.path.append(absolute)


def import_plugin(name: str) -> ModuleType:
    """Import an installed module, or one from the recipe's folder or the current one."""
    if name == "__main__":
        raise FactoryError("workers cannot import __main__: put the code in a file of its own, and name that module")
    if name not in sys.modules:
        for folder in [*os.environ.get(PATH_VARIABLE, "").split(os.pathsep), "."]:
            search_folder(folder)
        importlib.invalidate_caches()  # a notebook may have just written the file
    try:
        return importlib.import_module(name)
    except (Exception, SystemExit) as error:
        absent = isinstance(error, ModuleNotFoundError) and f"{name}.".startswith(f"{error.name}.")
        cause = (
            "it is not installed, nor beside the recipe or in the current folder" if absent else describe_error(error)
        )
        raise FactoryError(f"cannot import the plugin {name}: {cause}") from error


def describe_error(error: BaseException) -> str:
    """One line, with the last place in the user's own code that the error passed through."""
    text = " ".join(str(error).split())
    cause = text if isinstance(error, FactoryError) else f"{type(error).__name__}: {text}".removesuffix(": ")
    places = [
        (Path(frame.f_code.co_filename), line)
        for frame, line in traceback.walk_tb(error.__traceback__)
        if frame.f_globals.get("__name__", "").partition(".")[0] not in OUR_PACKAGES | sys.stdlib_module_names
    ]
    own = [place for place in places if not _is_installed(place[0])][-1:] or places[:1]
    return cause + "".join(f" ({path.name}, line {line})" for path, line in own)


def built_in_files() -> dict[str, Path]:
    """The source of the prior, by module."""
    root = Path(__file__).parents[2]
    return {
        ".".join(path.relative_to(root).with_suffix("").parts): path for path in Path(__file__).parent.rglob("*.py")
    }


def source_files(name: str) -> dict[str, Path]:
    """A module's file, and those of the modules that it imports from its own package or from uninstalled ones."""
    package = name.partition(".")[0]
    files: dict[str, Path] = {}
    waiting = [name]
    while waiting:
        dotted = waiting.pop()
        if dotted.partition(".")[0] in OUR_PACKAGES | sys.stdlib_module_names - {package}:
            continue
        for spec in _specs_along(dotted):
            path = Path(spec.origin or "")
            is_own = dotted.partition(".")[0] == package or not _is_installed(path)
            if spec.name not in files and path.suffix == ".py" and is_own:
                files[spec.name] = path
                for statement in statements_of(spec.name, path):
                    waiting += _absolute(statement.imports, spec.parent or "")
    return files


def uninstalled_folders(names: Iterable[str]) -> list[str]:
    """The folders from which these modules, and the modules that they use, were imported without being installed."""
    folders = []
    for name in names:
        for module, path in source_files(name).items():
            if not _is_installed(path):
                folders.append(os.fspath(path.parents[module.count(".") + (path.name == "__init__.py")]))
    return list(dict.fromkeys(folders))


def _absolute(names: Iterable[str], package: str) -> Iterator[str]:
    for name in names:
        if len(name) - len(name.lstrip(".")) <= (package.count(".") + 1 if package else 0):
            yield importlib.util.resolve_name(name, package)


def _specs_along(dotted: str) -> Iterator[ModuleSpec]:
    """The packages on the way to a dotted name, and its module. Nothing is imported."""
    top, *rest = dotted.split(".")
    try:
        spec = importlib.util.find_spec(top)
    except ValueError:  # such as __main__, which has no spec
        return
    while spec:
        yield spec
        folders = spec.submodule_search_locations
        spec = PathFinder.find_spec(f"{spec.name}.{rest.pop(0)}", folders) if rest and folders else None


def _is_installed(path: Path) -> bool:
    return bool({"site-packages", "dist-packages"} & set(path.parts)) or path.is_relative_to(
        sysconfig.get_path("stdlib")
    )
