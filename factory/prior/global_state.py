"""The global random generators of Python, NumPy and PyTorch, which no episode may depend on."""

import ctypes
import random
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

_MT19937_BYTES = 4 * 625  # its 624 words, and its position among them


def global_states() -> dict[str, Any]:
    """The state of each generator that is loaded, as values that can be compared."""
    states = {"random": random.getstate(), "numpy.random": _numpy_state()}
    if torch := sys.modules.get("torch"):
        states["torch"] = torch.get_rng_state().numpy().tobytes()
    return states


def _numpy_state() -> bytes | str:
    """Read in place where the layout is known, since `get_state` would cost a tenth of a small episode."""
    bits = np.random.get_bit_generator()  # type: ignore[attr-defined]
    if type(bits) is np.random.MT19937:
        return ctypes.string_at(bits.ctypes.state_address, _MT19937_BYTES)
    return repr(bits.state)


@contextmanager
def seeded_globals(rng: np.random.Generator) -> Iterator[None]:
    """Run code that draws from global random state as a function of `rng`, and put that state back afterwards.

    Args:
        rng: Seeds `random`, `numpy.random` and, if it has been imported, torch's CPU generator.
    """
    python_seed, numpy_seed, torch_seed = rng.integers(2**32, size=3).tolist()
    torch = sys.modules.get("torch")
    python_state, numpy_state = random.getstate(), np.random.get_state()  # noqa: NPY002
    torch_state = torch.get_rng_state() if torch else None
    try:
        random.seed(python_seed)
        np.random.seed(numpy_seed)  # noqa: NPY002
        if torch:
            torch.default_generator.manual_seed(torch_seed)
        yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)  # noqa: NPY002
        if torch:
            torch.set_rng_state(torch_state)
