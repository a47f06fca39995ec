"""Holds a worker's arithmetic to x86-64-v3, so that every processor with AVX2 computes the same bits.

NumPy, OpenBLAS and numba each choose their code as they load, so this module imports none of them at its top.
"""

import os
import sys
import warnings
from collections.abc import Mapping

TARGET = "x86-64-v3"
UNPINNED = "unpinned"  # a numeric fingerprint starts with one of these two
CLOSE_NOT_EQUAL = "another kind of machine gives episodes that are close to these, and not equal"

# In LLVM's names. Every processor that has these has the older parts of the target too.
_TARGET_FEATURES = ("avx2", "bmi", "bmi2", "f16c", "fma", "lzcnt", "movbe")
_PINS = {
    # NumPy 2.4's name, and then those of earlier versions. What is not listed is off, future extensions included.
    "NPY_ENABLE_CPU_FEATURES": "X86_V3 SSSE3 SSE41 POPCNT SSE42 AVX F16C FMA3 AVX2",
    "OPENBLAS_CORETYPE": "Haswell",
    "OPENBLAS_L2_SIZE": "512",  # in KiB. Block sizes, and so the order of sums, can follow the cache
    "NUMBA_CPU_NAME": TARGET,
    "NUMBA_CPU_FEATURES": "",  # or numba adds those of the host
    "NUMBA_DISABLE_INTEL_SVML": "1",
    "NUMBA_DISABLE_JIT": "0",
}
_LIBRARY_PREFIXES = ("NPY_", "OPENBLAS_", "GOTO_", "NUMBA_")
_HARMLESS = ("NUMBA_CACHE_DIR", "NUMBA_CACHE_LOCATOR_CLASSES", "OPENBLAS_NUM_THREADS")  # the last is ours already


def can_pin() -> bool:
    """Whether this machine runs the target's code, with the libraries of Linux."""
    from llvmlite import binding

    if sys.platform != "linux" or os.uname().machine != "x86_64":
        return False
    features = binding.get_host_cpu_features()
    return all(features.get(name) for name in _TARGET_FEATURES)


def pinned(environment: Mapping[str, str]) -> dict[str, str]:
    """`environment` with the pins in place of whatever it asks of the numerical libraries."""
    kept = {
        name: value
        for name, value in environment.items()
        if name in _HARMLESS or not name.startswith(_LIBRARY_PREFIXES)
    }
    if tunables := kept.get("GLIBC_TUNABLES"):  # hwcaps can hide FMA from the C maths library
        kept["GLIBC_TUNABLES"] = ":".join(each for each in tunables.split(":") if not each.startswith("glibc.cpu."))
    return kept | _PINS


def pin_worker() -> None:
    """Pin a worker that has just started. Each decides for itself, since the nodes of a cluster can differ."""
    if not can_pin():
        return
    wanted = pinned(os.environ)
    # glibc has read its settings by now, and so has NumPy if a sitecustomize module imported it.
    too_late = "numpy" in sys.modules or wanted.get("GLIBC_TUNABLES") != os.environ.get("GLIBC_TUNABLES")
    if too_late and wanted != dict(os.environ):
        os.execve(sys.executable, sys.orig_argv, wanted)
    load_pinned_libraries()


def load_pinned_libraries() -> None:
    """Set the pins in this process, and load NumPy and numba under them."""
    wanted = pinned(os.environ)
    for name in os.environ.keys() - wanted.keys():
        del os.environ[name]
    os.environ.update(wanted)
    with warnings.catch_warnings(action="ignore", category=ImportWarning):  # of other NumPy versions' names
        from numba.core import config

    config._config_fname = os.devnull  # or .numba_config.yaml in the working directory would set its options
    config.reload_config()
