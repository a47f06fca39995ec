"""Identifies this machine's arithmetic. Only workers import it, since it runs under their thread limits."""

import functools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from factory.prior.kernels import summing_kernel
from manifests.schema import sha256


@functools.cache
def numeric_fingerprint() -> str:
    """A digest of results that differ between SIMD widths, BLAS kernels and maths libraries."""
    uniform = np.random.Generator(np.random.PCG64(0)).random((192, 96))
    results: list[Any] = [np.argsort(np.floor(8 * uniform), axis=None), _compiled_sums(uniform)]
    for values in (uniform, uniform.astype(np.float32)):
        results += [function(7 * values) for function in (np.exp, np.log, np.log1p, np.tanh, np.sin, np.sum)]
        gram = values.T @ values
        results += [values**1.7, values @ gram, values @ gram[0], np.linalg.cholesky(gram)]
    return sha256(*(result.tobytes() for result in results))[:16]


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
