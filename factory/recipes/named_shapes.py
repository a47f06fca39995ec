"""Shapes that a recipe can name, as `shape = "stage2"` or, beside other keys, as `shape.profile = "stage2"`."""

from pathlib import Path

from factory.errors import FactoryError, suggestion
from factory.recipes.layers import Layer, read_layer

_SHAPES = Path(__file__).parent / "shapes"


def shape_names() -> list[str]:
    return sorted(path.stem for path in _SHAPES.glob("*.toml"))


def with_shape_spelled_out(layer: Layer) -> Layer:
    """The layer with the keys of the shape that it names, if any, under those that it sets itself."""
    shape = layer.get("shape")
    own = {"profile": shape} if isinstance(shape, str) else dict(shape) if isinstance(shape, dict) else {}
    if "profile" not in own:
        return layer
    if (name := own.pop("profile")) not in shape_names():
        raise FactoryError(f"unknown shape {name!r}: {suggestion(str(name).lower(), shape_names())}")
    return layer | {"shape": read_layer(_SHAPES / f"{name}.toml") | own}
