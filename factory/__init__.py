"""Makes pretraining episodes for tabular foundation models, and scores such models."""

import importlib
from typing import TYPE_CHECKING, Any

from factory.errors import FactoryError

if TYPE_CHECKING:
    from factory.build.live import episodes, stream
    from factory.study.evaluation.evaluate import evaluate

__all__ = ["FactoryError", "episodes", "evaluate", "stream"]

# Each is imported on first use, to keep `factory --help` quick.
_MODULES = {
    "episodes": "factory.build.live",
    "evaluate": "factory.study.evaluation.evaluate",
    "stream": "factory.build.live",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'factory' has no attribute {name!r}")
    return getattr(importlib.import_module(_MODULES[name]), name)
