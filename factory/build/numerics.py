"""Identifies a worker's arithmetic."""

import functools
from typing import Any

import numpy as np
from llvmlite.binding import get_host_cpu_name
from numpy.typing import NDArray
from threadpoolctl import threadpool_info

from factory.build.provenance import user_sources
from factory.pinning import TARGET, UNPINNED, can_pin
from factory.prior.kernels import summing_kernel
from manifests.schema import Generator, sha256

# Each picks its own code for the processor, out of reach of the pins and unseen by the probe.
_UNPINNED_LIBRARIES = {"jax", "jaxlib", "tensorflow", "torch"}
# NumPy leaves some functions to the C maths library. These have rounded alike in every glibc that was tried.
STABLE_FUNCTIONS = ("exp", "exp2", "log", "log2", "sin", "cos", "tanh")
# These change with its version. The prior does without them, but a user's code may not.
UNSTABLE_FUNCTIONS = ("expm1", "log1p", "log10", "tan", "sinh", "cosh", "arcsinh", "arctan", "cbrt")


def numeric_fingerprint(generator: Generator | None = None) -> str:
    """Whether this process is pinned, and a digest of results that differ with SIMD, BLAS and the maths library.

    Args:
        generator: The code whose arithmetic matters. By default, our own prior.
    """
    if generator and not _UNPINNED_LIBRARIES.isdisjoint(generator.libraries):
        return f"{UNPINNED}:{_probe(STABLE_FUNCTIONS + UNSTABLE_FUNCTIONS, get_host_cpu_name())}"
    functions = STABLE_FUNCTIONS + (UNSTABLE_FUNCTIONS if generator and user_sources(generator) else ())
    return f"{TARGET if _is_pinned() else UNPINNED}:{_probe(functions)}"


@functools.cache
def _is_pinned() -> bool:
    """NumPy may have been built on another BLAS, such as MKL."""
    kernels = {library.get("architecture") for library in threadpool_info() if library["user_api"] == "blas"}
    return can_pin() and kernels == {"Haswell"}


@functools.cache
def _probe(functions: tuple[str, ...], processor: str = "") -> str:
    uniform = np.random.Generator(np.random.PCG64(0)).random((192, 96))
    results: list[Any] = [np.argsort(np.floor(8 * uniform), axis=None), _compiled_sums(uniform)]
    for values in (uniform, uniform.astype(np.float32)):
        results += [getattr(np, name)(7 * values) for name in functions]
        gram = values.T @ values
        results += [values.sum(), values**1.7, values @ gram, values @ gram[0], np.linalg.cholesky(gram)]
    return sha256(processor.encode(), *(result.tobytes() for result in results))[:16]


@summing_kernel
def _compiled_sums(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """As in the prior's kernels, the compiler orders these additions to suit the processor."""
    sums = values[:, 0].copy()
    for row in range(values.shape[0]):
        total = 0.0
        for column in range(values.shape[1]):
            total += values[row, column]
        sums[row] = total
    return sums
