"""Makes sure that the code which a recipe names is the code that runs: from the right folder, and as last saved."""

import contextlib
import importlib.util
import sys
import time
from pathlib import Path

from factory.errors import FactoryError
from factory.prior.plugins import import_plugin, is_installed, search_folder, source_files
from factory.prior.registry import forget_parts

_STARTED = time.time()
_imported: dict[str, dict[str, bytes]] = {}  # for each module that a recipe named, the source of those that it uses


def search_beside(recipe: Path, names: list[str]) -> None:
    """Look for modules in a recipe's folder too, and refuse one there that another of the same name would hide."""
    search_folder(recipe.parent)
    for name in names:
        for module, found in source_files(name).items():
            stem = recipe.parent.joinpath(*module.split("."))
            beside = next(filter(Path.is_file, [stem / "__init__.py", stem.with_suffix(".py")]), found)
            is_installed_copy = is_installed(found) and beside.read_bytes() == found.read_bytes()
            if not beside.samefile(found) and not is_installed_copy:
                raise FactoryError(
                    f"{found} hides {beside}, since a process has only one module named {module}: rename one of them"
                )


def import_as_saved(name: str) -> None:
    """Import a user's module, again if it has been edited since, as happens in a notebook or a long-lived worker."""
    files = source_files(name)
    if name in _imported:
        edited = _imported[name] != _source(files)
    else:  # the user may have imported it
        edited = any(path.stat().st_mtime > _STARTED for path in files.values())
    if edited:
        forget_parts(files)
        for path in files.values():  # Python's cache misses an edit of equal length within one second
            with contextlib.suppress(OSError):
                Path(importlib.util.cache_from_source(str(path))).unlink()
        _imported[name] = {}  # it stays stale if a reload fails
        for module in [module for module in files if module in sys.modules]:
            import_plugin(module, again=True)
    import_plugin(name)
    _imported[name] = _source(source_files(name))  # importing may have added to the search path


def _source(files: dict[str, Path]) -> dict[str, bytes]:
    return {module: path.read_bytes() for module, path in files.items()}
