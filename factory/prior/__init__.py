"""Everything that decides an episode. The names here are what a plugin imports: see docs/plugins.md."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from factory.prior.causal_graph import CausalGraph
    from factory.prior.draws import Draws, Floats, Indices
    from factory.prior.global_state import seeded_globals
    from factory.prior.kernels import kernel
    from factory.prior.knobs import choice, fraction, integer, log_uniform, mixture, uniform
    from factory.prior.registry import register
    from factory.prior.scm.layered import LayeredFamily
    from factory.prior.scm.model import Family, Mechanism, Model
    from factory.prior.table import BOUNDED, CONTINUOUS, COUNT, NOMINAL, ORDINAL, Module, Table

__all__ = [
    "BOUNDED",
    "CONTINUOUS",
    "COUNT",
    "NOMINAL",
    "ORDINAL",
    "CausalGraph",
    "Draws",
    "Family",
    "Floats",
    "Indices",
    "LayeredFamily",
    "Mechanism",
    "Model",
    "Module",
    "Table",
    "choice",
    "fraction",
    "integer",
    "kernel",
    "log_uniform",
    "mixture",
    "register",
    "seeded_globals",
    "uniform",
]
_HOMES = ("causal_graph", "draws", "global_state", "kernels", "knobs", "registry", "table", "scm.model", "scm.layered")


def __getattr__(name: str) -> Any:
    """Imports late, since numba takes longer to load than `factory inspect` takes to run."""
    if name not in __all__:
        raise AttributeError(f"module 'factory.prior' has no attribute {name!r}")
    homes = (importlib.import_module(f"{__name__}.{home}") for home in _HOMES)
    return next(getattr(home, name) for home in homes if hasattr(home, name))
