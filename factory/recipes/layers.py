"""Merges the layers of a recipe, starting from the defaults that its generator and parts declare."""

import tomllib
from pathlib import Path
from typing import Any

from factory.errors import FactoryError, suggestion
from factory.prior.generators.oprior import Scm
from factory.prior.registry import is_built_in, load_parts
from factory.prior.table import GROUPS
from factory.prior.target import Target
from factory.recipes.schema import named_code, recipe_schema, section_at

PROFILES = ("off", "low", "mild", "hard")
_CURRICULUM = {"schedule": "linear", "horizon": 6000, "realism": {"profile": "mild"}, "shift": {"profile": "mild"}}

Layer = dict[str, Any]


def read_layer(path: Path) -> Layer:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise FactoryError(f"cannot read the recipe {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise FactoryError(f"the recipe {path} is not UTF-8 text, which TOML requires") from None
    except tomllib.TOMLDecodeError as error:
        raise FactoryError(f"the recipe {path} is not valid TOML: {error}") from None


class Merger:
    """Knows the keys of the generator and plugins that `code` names. Making one imports those plugins."""

    def __init__(self, code: Layer) -> None:
        self._generator, plugins = named_code(code)
        self._parts = load_parts(plugins)
        self._schema = recipe_schema(self._parts)

    def defaults(self) -> Layer:
        sections = {"scm": Scm.defaults() | self._declared("scm"), "target": Target.defaults(), "quality": {}}
        sections |= {group: self._declared(group) for group in GROUPS}
        own = {key: section for key, section in sections.items() if key in self._generator.sections}
        return self.merge(own, dict(self._generator.defaults))

    def merge(self, base: Layer, layer: Layer, path: tuple[str, ...] = ()) -> Layer:
        """Sections merge key by key. Anything else, a table of weights included, is replaced whole."""
        if path and path[-1] in GROUPS and "profile" in layer:
            base, layer = self._profile(layer["profile"], path), {key: layer[key] for key in layer if key != "profile"}
        merged = dict(base)
        for key, value in layer.items():
            here = (*path, key)
            if here == ("curriculum",) and value is False:
                merged.pop(key, None)
            elif isinstance(value, dict) and section_at(self._schema, here):
                inherited = merged.get(key)
                if not isinstance(inherited, dict):
                    inherited = self.merge({}, _CURRICULUM, here) if here == ("curriculum",) else {}
                merged[key] = self.merge(inherited, value, here)
            else:
                merged[key] = value
        return merged

    def as_layer(self, current: Any, path: tuple[str, ...], value: Any, above: tuple[str, ...] = ()) -> Any:
        """One setting as a layer. A key inside a table of weights changes that weight and keeps the others."""
        if not path:
            return value
        known = {current: 1} if isinstance(current, str) else current if isinstance(current, dict) else {}
        layer = {path[0]: self.as_layer(known.get(path[0]), path[1:], value, (*above, path[0]))}
        return layer if section_at(self._schema, above) else known | layer

    def _declared(self, group: str) -> Layer:
        return {part.name: part.defaults() for part in self._parts.all if part.group == group and part.defaults()}

    def _profile(self, name: Any, path: tuple[str, ...]) -> Layer:
        group = path[-1]
        if name not in PROFILES:
            raise FactoryError(f"unknown {group} profile {name!r}: {suggestion(str(name).lower(), PROFILES)}")
        modules = self._declared(group)
        if name == "off":
            return modules
        for module, ranges in read_layer(Path(__file__).parent / "profiles" / f"{name}.toml")[group].items():
            modules[module] |= {"on": True} | ranges
        if path[0] == "curriculum":  # no profile knows a plugin's modules, which start from their own defaults
            for part in self._parts.all:
                if part.group == group and not is_built_in(part):
                    modules[part.name]["on"] = True
        return modules
