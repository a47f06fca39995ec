"""Finds and imports users' code."""

import functools
import importlib
import importlib.util
import os
import pkgutil
import sys
import sysconfig
import traceback
from collections.abc import Iterable, Iterator
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType

from factory.errors import FactoryError
from factory.prior.source import read_source, statements_of

# Tells workers where the driver found code that is not installed.
PATH_VARIABLE = "FACTORY_PLUGIN_PATH"
OUR_PACKAGES = {"factory", "manifests", "loaders", "cluster"}


def search_folder(folder: str | os.PathLike[str]) -> None:
    """Look in `folder` for users' modules. It comes last, so that it can hide no installed package."""
    if (absolute := os.fspath(Path(folder).absolute())) not in sys.path:
        sys.path.append(absolute)


def _search_usual_folders() -> None:
    for folder in [*os.environ.get(PATH_VARIABLE, "").split(os.pathsep), "."]:
        search_folder(folder)
    importlib.invalidate_caches()  # a notebook may have just written the file


def import_plugin(name: str, again: bool = False) -> ModuleType:
    """Import an installed module, or one from the recipe's folder or the current one. `again` reloads it."""
    if name == "__main__":
        raise FactoryError("workers cannot import __main__: put the code in a file of its own, and name that module")
    if name not in sys.modules:
        _search_usual_folders()
    try:
        return importlib.reload(sys.modules[name]) if again else importlib.import_module(name)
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
    own = [place for place in places if not is_installed(place[0])][-1:] or places[:1]
    return cause + "".join(f" ({path.name}, line {line})" for path, line in own)


def built_in_files() -> dict[str, Path]:
    """The source of the prior, by module."""
    root = Path(__file__).parents[2]
    return {
        ".".join(path.relative_to(root).with_suffix("").parts): path for path in Path(__file__).parent.rglob("*.py")
    }


def source_files(name: str) -> dict[str, Path]:
    """A module's file, and those of the modules that it imports from its own package or from uninstalled ones.

    Each comes after those that it imports. Nothing is imported.
    """
    _search_usual_folders()
    package = name.partition(".")[0]
    files: dict[str, Path] = {}
    seen: set[str] = set()

    def visit(dotted: str) -> None:
        top = dotted.partition(".")[0]
        if top in OUR_PACKAGES or top in sys.stdlib_module_names - {package}:
            return
        for spec in _specs_along(dotted):
            path = Path(spec.origin or "")
            if spec.name not in seen and path.suffix == ".py" and (top == package or not is_installed(path)):
                seen.add(spec.name)
                for imported in _absolute(_imports(path, read_source(path)), spec.parent or ""):
                    visit(imported)
                files[spec.name] = path

    visit(name)
    return files


@functools.cache  # `source` is there so that an edit makes another key
def _imports(path: Path, source: bytes) -> list[str]:
    return [name for statement in statements_of(path.stem, path) for name in sorted(statement.imports)]


def uninstalled_folders(names: Iterable[str]) -> list[str]:
    """The folders from which these modules, and the modules that they use, were imported without being installed."""
    folders = []
    for name in names:
        for module, path in source_files(name).items():
            if not is_installed(path):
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
        spec = _submodule(spec, rest.pop(0)) if rest else None


def _submodule(package: ModuleSpec, name: str) -> ModuleSpec | None:
    """PathFinder would need `package` to be imported, if the submodule is a folder without `__init__.py`."""
    finders = filter(None, map(pkgutil.get_importer, package.submodule_search_locations or ()))
    return next(filter(None, (finder.find_spec(f"{package.name}.{name}") for finder in finders)), None)


def is_installed(path: Path) -> bool:
    return bool({"site-packages", "dist-packages"} & set(path.parts)) or path.is_relative_to(
        sysconfig.get_path("stdlib")
    )
