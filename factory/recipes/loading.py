"""Resolves a recipe from its layers: the defaults, the variants it extends, its own file, then `--set`."""

import os
import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import tomli_w

from factory.errors import FactoryError, suggestion
from factory.recipes.idle import refuse_idle_settings
from factory.recipes.schema import GROUPS, Recipe, parse_recipe, section_at

_HERE = Path(__file__).parent
PROFILES = ("off", "low", "mild", "hard")
_CURRICULUM = {"schedule": "linear", "horizon": 6000, "realism": {"profile": "mild"}, "shift": {"profile": "mild"}}

Layer = dict[str, Any]


def variant_names() -> list[str]:
    return sorted(path.stem for path in (_HERE / "variants").glob("*.toml"))


def load_recipe(source: str | os.PathLike[str], settings: Iterable[str] = ()) -> Recipe:
    """Resolve a variant's name or a TOML file, then apply each KEY=VALUE of `settings`."""
    layers = _layers(_locate(source, Path()), ())
    changes = [_parse_setting(setting) for setting in settings]
    # A profile replaces its whole group, so it goes first and leaves the other settings standing.
    changes.sort(key=lambda change: change[0][-1] != "profile")
    generator = next((layer["generator"] for layer in reversed(layers) if "generator" in layer), "oprior")
    recipe = _merge({}, _read(_HERE / "defaults.toml")) if generator == "oprior" else {}
    for layer in layers:
        recipe = _merge(recipe, layer)
    for path, value in changes:
        layers.append(_as_layer(recipe, path, value))
        recipe = _merge(recipe, layers[-1])
    resolved = parse_recipe(recipe)
    refuse_idle_settings(resolved, layers)
    return resolved


def stated_shape(source: str | os.PathLike[str]) -> Layer:
    """The keys of `shape` that a recipe, or one that it extends, sets itself."""
    shapes = (layer.get("shape") for layer in _layers(_locate(source, Path()), ()))
    return {key: value for shape in shapes if isinstance(shape, dict) for key, value in shape.items()}


def stored_recipe(data: Layer) -> Recipe:
    """The recipe in a manifest. Modules and SCM parts that were added since it was written take no part."""
    if not isinstance(data.get("scm"), dict):
        return parse_recipe(data)
    off = {group: {"profile": "off"} for group in GROUPS}
    added = _merge({}, _read(_HERE / "defaults.toml") | ({"curriculum": off} if data.get("curriculum") else {}))
    return parse_recipe(_merge(added, data))


def recipe_toml(recipe: Recipe) -> str:
    """A file that gives this recipe, and that depends on no other."""
    return tomli_w.dumps(recipe.model_dump(mode="json", exclude_none=True))


def _locate(source: str | os.PathLike[str], folder: Path) -> Path:
    if source in variant_names():
        return _HERE / "variants" / f"{source}.toml"
    if isinstance(source, str) and not source.endswith(".toml") and not (folder / source).is_file():
        raise FactoryError(f"unknown variant {source!r}: {suggestion(source.lower(), variant_names())}")
    return folder / source


def _read(path: Path) -> Layer:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise FactoryError(f"cannot read the recipe {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise FactoryError(f"the recipe {path} is not UTF-8 text, which TOML requires") from None
    except tomllib.TOMLDecodeError as error:
        raise FactoryError(f"the recipe {path} is not valid TOML: {error}") from None


def _layers(path: Path, extended_by: tuple[Path, ...]) -> list[Layer]:
    if path.resolve() in extended_by:
        raise FactoryError(f"the recipe {path} extends itself")
    if not (content := _read(path)):
        raise FactoryError(f'the recipe {path} is empty: start it with a line such as extends = "g2b"')
    layer = {"name": path.stem, "description": ""} | content
    if "extends" not in layer:
        return [layer]
    return [*_layers(_locate(str(layer.pop("extends")), path.parent), (*extended_by, path.resolve())), layer]


def _merge(base: Layer, layer: Layer, path: tuple[str, ...] = ()) -> Layer:
    """Sections merge key by key. Anything else, a table of weights included, is replaced whole."""
    if path and path[-1] in GROUPS and "profile" in layer:
        base, layer = _profile(layer["profile"], path[-1]), {key: layer[key] for key in layer if key != "profile"}
    merged = dict(base)
    for key, value in layer.items():
        here = (*path, key)
        if here == ("curriculum",) and value is False:
            merged.pop(key, None)
        elif isinstance(value, dict) and section_at(here):
            start = _merge({}, _CURRICULUM, here) if here == ("curriculum",) else {}
            inherited = merged.get(key, start)
            merged[key] = _merge(inherited if isinstance(inherited, dict) else start, value, here)
        else:
            merged[key] = value
    return merged


def _profile(name: Any, group: str) -> Layer:
    if name not in PROFILES:
        raise FactoryError(f"unknown {group} profile {name!r}: {suggestion(str(name).lower(), PROFILES)}")
    # "off" keeps MILD's ranges, so that one module can be switched on alone.
    modules = _read(_HERE / "profiles" / f"{'mild' if name == 'off' else name}.toml")[group]
    return {module: ranges | {"on": False} if name == "off" else ranges for module, ranges in modules.items()}


def _parse_setting(setting: str) -> tuple[tuple[str, ...], Any]:
    key, equals, text = (part.strip() for part in setting.partition("="))
    if not equals or not key:
        raise FactoryError(f"a setting is KEY=VALUE, such as realism.missingness.on=false, not {setting!r}")
    if key == "extends":
        raise FactoryError("extends belongs in a recipe file: on the command line, use --variant")
    try:
        value = tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        value = text  # a bare word, or a range such as 3:50
    return tuple(key.split(".")), value


def _as_layer(current: Any, path: tuple[str, ...], value: Any, above: tuple[str, ...] = ()) -> Any:
    """One setting as a layer. A key inside a table of weights changes that weight and keeps the others."""
    if not path:
        return value
    known = {current: 1} if isinstance(current, str) else current if isinstance(current, dict) else {}
    layer = {path[0]: _as_layer(known.get(path[0]), path[1:], value, (*above, path[0]))}
    return layer if section_at(above) else known | layer
