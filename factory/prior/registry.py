"""The parts of the prior. Ours and a plugin's register in the same way."""

import functools
import importlib
from collections.abc import Container
from typing import Any, TypeVar

from factory.errors import FactoryError
from factory.prior.fields import Section
from factory.prior.knobs import Knobs
from factory.prior.plugins import import_plugin, source_files

K = TypeVar("K", bound=Knobs)

_BUILT_IN = "factory.prior"
_RESERVED_KNOBS = {"on", "p", "columns", "name", "group", "position", "stage", "task", "sequential", "keeps_graph"}
# These name draws and keys too.
_RESERVED_NAMES = {"scm", "families", "target", "finish", "filters", "drawn", "classes", "refilled", "profile"}
_registered: dict[tuple[str, str, str], type[Knobs]] = {}


def register(part: type[K]) -> type[K]:
    """A class decorator that offers a part to the recipes that list its plugin.

    Args:
        part: A subclass of `Module`, `Mechanism` or `Family`, with a `name` of its own.
    """
    if not isinstance(part, type) or not issubclass(part, Knobs):
        raise FactoryError("@register is for classes that derive from Module, Mechanism or Family")
    name = vars(part).get("name")
    if not isinstance(name, str) or not name.isidentifier():
        raise FactoryError(f'{part.__name__} needs a name for recipes, such as name = "{part.__name__.lower()}"')
    taken = _RESERVED_KNOBS & part.knobs.keys() | _RESERVED_NAMES & {name}
    taken |= {key for key in (name, *part.knobs) if key.startswith("_") or key in dir(Section)}
    if taken:
        raise FactoryError(f"{part.__name__} cannot use the name {min(taken)!r}, which recipes use for something else")
    part.check_declaration()
    _registered[part.__module__, part.__qualname__, name] = part
    load_parts.cache_clear()
    return part


def forget_parts(modules: Container[str]) -> None:
    """Drop what these modules registered, before they are imported again."""
    for key in [key for key, part in _registered.items() if part.__module__ in modules and not is_built_in(part)]:
        del _registered[key]
    load_parts.cache_clear()


def is_built_in(part: type) -> bool:
    return part.__module__.startswith(f"{_BUILT_IN}.")


class Parts:
    """The parts that one recipe can use: ours, and those of its plugins."""

    def __init__(self, by_plugin: dict[str, list[type[Knobs]]]) -> None:
        self.by_plugin = by_plugin
        self.all = tuple(sorted({part for parts in by_plugin.values() for part in parts}, key=_place))
        self._by_kind: dict[type, dict[str, Any]] = {}
        # A family without knobs has no section, so it may share the name of its mechanism.
        keys: dict[tuple[str, Any], type[Knobs]] = {}
        for part in self.all:
            kind = next(base for base in part.__mro__ if Knobs in base.__bases__)  # Module, Mechanism or Family
            for key in [(part.name, kind)] + [(part.name, None)] * bool(part.defaults()):
                if (other := keys.setdefault(key, part)) is not part:
                    raise FactoryError(f"{part.__module__} and {other.__module__} both register the name {part.name!r}")

    def of(self, kind: type[K]) -> dict[str, type[K]]:
        """The parts of one kind by name, in their order."""
        if kind not in self._by_kind:
            self._by_kind[kind] = {part.name: part for part in self.all if issubclass(part, kind)}
        return self._by_kind[kind]


@functools.cache
def load_parts(plugins: tuple[str, ...] = ()) -> Parts:
    """Import `plugins`. Whatever else this process has registered is left out, as it would be on a worker."""
    importlib.import_module(f"{_BUILT_IN}.built_in")
    by_plugin = {_BUILT_IN: [part for part in _registered.values() if is_built_in(part)]}
    for plugin in plugins:
        import_plugin(plugin)
        modules = source_files(plugin)
        by_plugin[plugin] = [part for part in _registered.values() if part.__module__ in modules]
        if not by_plugin[plugin]:
            raise FactoryError(f"the plugin {plugin} registers nothing: mark its classes with @register")
    return Parts(by_plugin)


def _place(part: type[Knobs]) -> tuple[int, str, str]:
    return part.position, part.name, part.__module__
