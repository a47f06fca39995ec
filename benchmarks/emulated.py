"""Compares this processor's episodes with those of emulated ones: python -m benchmarks.emulated [VARIANT...].

It needs qemu-user. Workers start as those of a build do, with no numerical variable set, but inside the emulator.
"""

import contextlib
import shlex
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from unittest import mock

SMALL = ("shape.rows=32:96", "shape.features=2:8", "shape.block=1")
# Larger products are split into blocks, whose sizes could follow the processor's caches.
LARGE = {
    "default": (),
    "long": ("shape.rows=6000", "shape.features=12"),
    "wide": ("shape.rows=200", "shape.features=450"),
}
TASKS = ("classification", "regression")


@contextlib.contextmanager
def emulated_workers(cpu: str) -> Iterator[None]:
    """Workers that start meanwhile run on one of qemu's processors. qemu does not follow exec, so it starts each."""
    with tempfile.TemporaryDirectory() as folder:
        python = Path(folder, "python")
        python.write_text(f'#!/bin/sh\nexec qemu-x86_64 -cpu {cpu},check=off {shlex.quote(sys.executable)} "$@"\n')
        python.chmod(0o700)
        with mock.patch.object(sys, "executable", str(python)):
            yield
