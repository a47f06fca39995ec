"""Compiles functions with numba, behind a cache whose state can neither stop a build nor change its episodes.

numba's own cache notices edits to a kernel's file alone, trusts whatever it reads, and needs a writable folder.
"""

import contextlib
import hashlib
import os
import pickle
import sys
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path
from types import BuiltinFunctionType, CodeType, FunctionType, ModuleType
from typing import Any, TypeVar

import llvmlite
import numba
import numpy as np
from llvmlite import ir
from numba.core.caching import FunctionCache
from numba.core.cpu_options import FastMathOptions
from numba.core.dispatcher import Dispatcher
from numba.core.extending import _Intrinsic
from numba.core.serialize import dumps

F = TypeVar("F", bound=Callable[..., Any])

_VERSIONS = sys.version, numba.__version__, llvmlite.__version__, np.__version__
_CHECKSUM_BYTES = 32
# All but arcp and afn, which allow instructions whose estimates differ between AMD and Intel.
_PORTABLE_FASTMATH = {"contract", "ninf", "nnan", "nsz", "reassoc"}
_PLAIN_VALUES = int, float, complex, str, bytes, slice, np.dtype, np.ufunc, numba.types.Type, ir.Type


class _OpaqueValueError(Exception):
    """A kernel reads something whose edits cannot be seen, such as a class, so it is compiled in every process."""


def kernel(function: F, **options: Any) -> F:
    """Compile `function` with numba at its first call, and keep the result for later processes.

    Args:
        function: Code for numba's nopython mode. Division by zero gives infinity, as in NumPy.
        options: Other options of `numba.njit`. `fastmath` never allows approximate divisions or roots.
    """
    if flags := FastMathOptions(options.get("fastmath", False)).flags:
        options["fastmath"] = _PORTABLE_FASTMATH if "fast" in flags else flags & _PORTABLE_FASTMATH
    # Left unset, fastmath would be inherited from whichever caller happened to be compiled first.
    defaults: dict[str, Any] = {"error_model": "numpy", "fastmath": False}
    compiled: Any = numba.njit(**defaults | options)(function)
    if compiled is not function:  # as it is under NUMBA_DISABLE_JIT
        with contextlib.suppress(RuntimeError):  # no folder is writable, so each process compiles for itself
            compiled._cache = _CheckedCache(compiled)
    return compiled


def summing_kernel(function: F) -> F:
    """A kernel whose sums may be reordered, without which they do not vectorise."""
    return kernel(function, fastmath={"reassoc"})


def whole_registers(length: int) -> int:
    """`length` padded so that a short loop over float32 values leaves no remainder to run without SIMD."""
    return -(-length // 8) * 8


class _CheckedCache(FunctionCache):
    """One file for each compilation, named by all that went into it. A file that fails its checksum is made again."""

    def __init__(self, dispatcher: Dispatcher) -> None:
        super().__init__(dispatcher.py_func)
        self._dispatcher = dispatcher

    def load_overload(self, signature: Any, context: Any) -> Any:
        context.refresh()
        with contextlib.suppress(OSError, _OpaqueValueError):
            path = self._path(signature, context.codegen())
            stored = path.read_bytes()
            if stored[:_CHECKSUM_BYTES] == _checksum(path, stored[_CHECKSUM_BYTES:]):
                return self._impl.rebuild(context, pickle.loads(stored[_CHECKSUM_BYTES:]))  # numba's form of code
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if not self._impl.check_cachable(compiled):
            return
        with contextlib.suppress(OSError, _OpaqueValueError):
            path, code = self._path(signature, compiled.codegen), dumps(self._impl.reduce(compiled))
            partial = path.with_name(uuid.uuid4().hex)
            try:
                path.parent.mkdir(parents=True, exist_ok=True)
                partial.write_bytes(_checksum(path, code) + code)
                partial.replace(path)
            finally:
                partial.unlink(missing_ok=True)

    def _path(self, signature: Any, codegen: Any) -> Path:
        options = sorted(item for item in os.environ.items() if item[0].startswith("NUMBA_") and "DIR" not in item[0])
        inputs = _VERSIONS, options, str(signature), codegen.magic_tuple(), list(_contents(self._dispatcher, set()))
        key = hashlib.sha256(repr(inputs).encode()).hexdigest()[:32]
        return Path(self.cache_path, f"{self._py_func.__name__}-{key}.kernel")


def _checksum(path: Path, code: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + code).digest()


def _contents(value: Any, seen: set[Any], names: tuple[str, ...] = ()) -> Iterator[Any]:
    """All that numba freezes into a kernel: its code, and the constants and kernels that it reads, in any file."""
    if isinstance(value, Dispatcher):
        yield repr(value.locals)
        yield from _contents((sorted(value.targetoptions.items()), value.py_func), seen)
    elif isinstance(value, _Intrinsic):
        yield from _contents(value._defn, seen)
    elif isinstance(value, ModuleType):
        yield value.__name__
        if not _is_versioned(value.__name__) and (value, names) not in seen:
            seen.add((value, names))
            yield from _contents([vars(value)[name] for name in names if name in vars(value)], seen, names)
    elif isinstance(value, FunctionType) and not _is_versioned(value.__module__):
        yield value.__module__, value.__qualname__
        if value not in seen:
            seen.add(value)
            names = tuple(_names_read(value.__code__))
            read = [value.__globals__[name] for name in names if name in value.__globals__]
            cells = [cell.cell_contents for cell in value.__closure__ or ()]
            yield from _contents((value.__code__, value.__defaults__, cells, read), seen, names)
    elif isinstance(value, CodeType):
        yield value.co_code, value.co_names, value.co_varnames, value.co_argcount
        yield from _contents(value.co_consts, seen)
    elif isinstance(value, tuple | list | set | frozenset):
        yield len(value), getattr(value, "_fields", None)
        for item in value if isinstance(value, tuple | list) else sorted(value, key=repr):
            yield from _contents(item, seen, names)
    elif isinstance(value, np.ndarray | np.generic):
        yield value.dtype, value.shape, value.tobytes()
    elif value is None or value is ... or isinstance(value, _PLAIN_VALUES):
        yield repr(value)
    elif isinstance(value, type | FunctionType | BuiltinFunctionType) and _is_versioned(value.__module__):
        yield value.__module__, value.__qualname__
    else:
        raise _OpaqueValueError


def _is_versioned(module: str | None) -> bool:
    """Whether `_VERSIONS` stands for this module's code."""
    return (module or "").partition(".")[0] in {"numpy", "numba", "llvmlite", "math", "cmath", "builtins", "typing"}


def _names_read(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_read(constant)
