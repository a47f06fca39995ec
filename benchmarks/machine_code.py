"""The instructions of our compiled kernels, for benchmarks.emulated and the tests. It needs objdump."""

import pickle
import pkgutil
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

# Their results are approximate, and differ between AMD and Intel. x87's transcendental functions do too.
ESTIMATES = re.compile(r"\b(v?(rcp|rsqrt)\w*[ps][sd]|f(sin|cos|sincos|ptan|patan|2xm1|yl2x|yl2xp1))\b")

Compilation = tuple[str, Any]  # a kernel as MODULE:NAME, and its argument types


def _kernels() -> dict[str, Any]:
    from numba.core.dispatcher import Dispatcher

    modules = [module for name, module in list(sys.modules.items()) if name.startswith("factory.")]
    found = {value for module in modules for value in vars(module).values() if isinstance(value, Dispatcher)}
    return {f"{each.__module__}:{each.__name__}": each for each in found}


def _cached_file(kernel: Any, signature: Any) -> Path:
    return kernel._cache._path(signature, kernel.targetctx.codegen())


def files_in_use() -> dict[Compilation, Path]:
    """The cached file of each kernel that this process has run. It holds the kernels that it calls too."""
    return {
        (name, signature): _cached_file(kernel, signature)
        for name, kernel in sorted(_kernels().items())
        for signature in kernel.signatures
    }


def has_fastmath(compilation: Compilation) -> bool:
    return bool(pkgutil.resolve_name(compilation[0]).targetoptions["fastmath"])


def compile_kernel(compilation: Compilation) -> Path:
    """Compile a kernel unless it is cached, and return its cached file."""
    name, signature = compilation
    kernel = pkgutil.resolve_name(name)
    kernel.compile(signature)
    return _cached_file(kernel, signature)


def instructions(cached_file: Path) -> list[str]:
    """A kernel's disassembly, without its symbols, whose names count the functions compiled before it."""
    (_, _, (object_code, _)), *_ = pickle.loads(cached_file.read_bytes()[32:])  # after the checksum, numba's form
    with tempfile.NamedTemporaryFile() as file:
        file.write(object_code)
        file.flush()
        command = ["objdump", "--disassemble", "--no-show-raw-insn", file.name]
        listing = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return [line.partition("<")[0] for line in listing.splitlines() if "\t" in line]
