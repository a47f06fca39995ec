"""Makes releases of O'Prior episodes. `factory.stream` makes the same episodes live, without files."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from factory.build.live import stream

__all__ = ["stream"]


def __getattr__(name: str) -> Any:
    if name != "stream":
        raise AttributeError(f"module 'factory' has no attribute {name!r}")
    from factory.build.live import stream  # imported late to keep `factory --help` quick

    return stream
