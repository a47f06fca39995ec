"""Resolves a recipe from its layers: the defaults, the variants it extends, its own file, then `--set`."""

import os
import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import tomli_w

from factory.errors import FactoryError, suggestion
from factory.prior.identity import without_off_modules
from factory.recipes.idle import refuse_idle_settings
from factory.recipes.layers import Layer, Merger, read_layer
from factory.recipes.named_shapes import with_shape_spelled_out
from factory.recipes.schema import Recipe, named_code, named_modules, parse_recipe
from factory.recipes.user_code import import_as_saved, search_beside

_VARIANTS = Path(__file__).parent / "variants"

Setting = tuple[tuple[str, ...], Any]  # a path of keys, and its value


def variant_names() -> list[str]:
    return sorted(path.stem for path in _VARIANTS.glob("*.toml"))


def load_recipe(source: str | os.PathLike[str], settings: Iterable[str] = ()) -> Recipe:
    """Resolve a recipe, and import the plugins and the generator that it names.

    Args:
        source: A variant's name or a TOML file.
        settings: Changes to it, each KEY=VALUE as for `--set`.
    """
    layers = _layers(_locate(source, Path()), ())
    changes = parse_settings(settings)
    code = _code_keys(layers) | {path[0]: value for path, value in changes if path[0] in ("generator", "plugins")}
    for module in named_modules(code):
        import_as_saved(module)
    merger = Merger(code)
    recipe = merger.defaults()
    for layer in layers:
        recipe = merger.merge(recipe, layer)
    for path, value in changes:
        layers.append(merger.as_layer(recipe, path, value))
        recipe = merger.merge(recipe, layers[-1])
    resolved = parse_recipe(recipe | code)
    refuse_idle_settings(resolved, layers)
    return resolved


def stated_shape(source: str | os.PathLike[str]) -> Layer:
    """The keys of `shape` that a recipe, or one that it extends, sets itself."""
    shapes = (layer.get("shape") for layer in _layers(_locate(source, Path()), ()))
    return {key: value for shape in shapes if isinstance(shape, dict) for key, value in shape.items()}


def shape_keys_in(settings: Iterable[str]) -> set[str]:
    """The keys of `shape` that these settings change, one by one or through a named shape."""
    return {path[1] for path, _ in parse_settings(settings) if path[0] == "shape" and len(path) > 1}


def stored_recipe(data: Layer, *, trust_code: bool = False) -> Recipe:
    """The recipe in a manifest. Modules and SCM parts that were added since it was written take no part.

    Args:
        data: The manifest's `recipe`.
        trust_code: Whether the plugins and the generator that it names may be imported.
    """
    if (modules := named_modules(data)) and not trust_code:
        raise FactoryError(
            f"remaking this release runs the code of {', '.join(modules)}, which its manifest names: "
            "if you trust that code, pass --trust-code"
        )
    for module in modules:
        import_as_saved(module)
    merger = Merger(data)
    off = {"curriculum": {"realism": {"profile": "off"}, "shift": {"profile": "off"}}} if data.get("curriculum") else {}
    defaults = merger.merge(merger.defaults(), off)
    try:
        return parse_recipe(merger.merge(defaults, data))
    except FactoryError:  # a module that it has off may have changed its knobs since, or gone
        return parse_recipe(merger.merge(defaults, without_off_modules(data)))


def recipe_toml(recipe: Recipe) -> str:
    """A file that gives this recipe, and that depends on no other.

    Args:
        recipe: From `load_recipe`.
    """
    return tomli_w.dumps(recipe.model_dump(mode="json", exclude_none=True))


def _code_keys(layers: list[Layer]) -> Layer:
    """The last generator that a layer names, and the plugins of them all, since each layer's keys need its own."""
    plugins = [plugin for layer in layers for plugin in named_code(layer)[1]]
    generator = {key: value for layer in layers for key, value in layer.items() if key == "generator"}
    return generator | {"plugins": list(dict.fromkeys(plugins))}


def _locate(source: str | os.PathLike[str], folder: Path) -> Path:
    if source in variant_names():
        return _VARIANTS / f"{source}.toml"
    if isinstance(source, str) and not source.endswith(".toml") and not (folder / source).is_file():
        raise FactoryError(f"unknown variant {source!r}: {suggestion(source.lower(), variant_names())}")
    if str(source) in variant_names() and not (folder / source).is_file():  # a Path, as --recipe gives
        raise FactoryError(f"there is no recipe file {source}: for the variant of that name, use --variant {source}")
    return folder / source


def _layers(path: Path, extended_by: tuple[Path, ...]) -> list[Layer]:
    if path.resolve() in extended_by:
        raise FactoryError(f"the recipe {path} extends itself")
    if not (content := read_layer(path)):
        raise FactoryError(f'the recipe {path} is empty: start it with a line such as extends = "g2b"')
    if modules := named_modules(content):
        search_beside(path, modules)
    layer = {"name": path.stem, "description": ""} | with_shape_spelled_out(content)
    if "extends" not in layer:
        return [layer]
    return [*_layers(_locate(str(layer.pop("extends")), path.parent), (*extended_by, path.resolve())), layer]


def parse_settings(settings: Iterable[str]) -> list[Setting]:
    profiles: list[Setting] = []
    others: list[Setting] = []
    for path, value in map(_parse_setting, settings):
        if path == ("shape", "profile"):
            path, value = ("shape",), {"profile": value}
        if path == ("shape",) and isinstance(value, str | dict):
            keys = with_shape_spelled_out({"shape": value})["shape"]
            named = isinstance(value, str) or "profile" in value
            (profiles if named else others).extend((("shape", key), each) for key, each in keys.items())
        else:
            (profiles if path[-1] == "profile" else others).append((path, value))
    # A profile replaces its whole section, so it goes first and leaves the other settings standing.
    return profiles + others


def _parse_setting(setting: str) -> Setting:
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
