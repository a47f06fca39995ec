"""Identifies a worker's arithmetic."""

import functools
from collections.abc import Iterable
from typing import Any

import numpy as np
from llvmlite.binding import get_host_cpu_name
from numpy.typing import NDArray
from threadpoolctl import threadpool_info

from factory.pinning import TARGET, UNPINNED, can_pin
from factory.prior.kernels import summing_kernel
from manifests.schema import sha256

# Each picks its own code for the processor, out of reach of the pins and unseen by the probe.
_UNPINNED_LIBRARIES = {"jax", "jaxlib", "tensorflow", "torch"}
# Those that the prior calls. NumPy leaves most of them to the C maths library, whose versions round differently.
_FUNCTIONS = np.exp, np.expm1, np.log, np.log1p, np.log2, np.sin, np.cos, np.sinh, np.tanh


def numeric_fingerprint(libraries: Iterable[str] = ()) -> str:
    """Whether this process is pinned, and a digest of results that differ with SIMD, BLAS and the maths library.

    Args:
        libraries: The names of those that the generator uses.
    """
    if not _UNPINNED_LIBRARIES.isdisjoint(libraries):
        return f"{UNPINNED}:{sha256(_probe().encode(), get_host_cpu_name().encode())[:16]}"
    return f"{TARGET if _is_pinned() else UNPINNED}:{_probe()[:16]}"


@functools.cache
def _is_pinned() -> bool:
    """NumPy may have been built on another BLAS, such as MKL."""
    kernels = {library.get("architecture") for library in threadpool_info() if library["user_api"] == "blas"}
    return can_pin() and kernels == {"Haswell"}


@functools.cache
def _probe() -> str:
    uniform = np.random.Generator(np.random.PCG64(0)).random((192, 96))
    results: list[Any] = [np.argsort(np.floor(8 * uniform), axis=None), _compiled_sums(uniform)]
    for values in (uniform, uniform.astype(np.float32)):
        results += [function(7 * values) for function in _FUNCTIONS]
        gram = values.T @ values
        results += [values.sum(), values**1.7, values @ gram, values @ gram[0], np.linalg.cholesky(gram)]
    return sha256(*(result.tobytes() for result in results))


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
