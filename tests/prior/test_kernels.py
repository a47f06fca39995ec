"""No state of the cache of compiled kernels may stop a build or change its episodes."""

import os
import subprocess
import sys
from pathlib import Path

import numba
import pytest
from numba.core.dispatcher import Dispatcher

from factory.prior import kernel, kernels
from factory.prior.registry import load_parts

LIMITS = """
from factory.prior import kernel

LIMIT = {limit}

@kernel
def scale(value):
    return value * {factor}
"""
CLIPPING = """
import limits
from factory.prior import kernel
from limits import LIMIT, scale

@kernel
def clip(value):
    return min(scale(value), LIMIT)

@kernel
def limit():
    return limits.LIMIT
"""


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Imports the two files afresh, as a new process would. Gives the kernels' results, and their cache hits."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    (tmp_path / "clipping.py").write_text(CLIPPING)

    def run(limit=6, factor=2):
        (tmp_path / "limits.py").write_text(LIMITS.format(limit=limit, factor=factor))
        import clipping

        results = clipping.clip(1), clipping.clip(100), clipping.limit()
        del sys.modules["clipping"], sys.modules["limits"]
        return results, clipping.clip.stats.cache_hits.total()

    return run


def test_a_kernel_is_compiled_once_and_again_when_anything_that_it_reads_changes(run):
    assert [run(), run()] == [((2, 6, 6), 0), ((2, 6, 6), 1)]
    assert run(limit=7) == ((2, 7, 7), 0)
    assert run(factor=3) == ((3, 6, 6), 0)


@pytest.mark.parametrize(
    ("module", "definition", "use"),
    [
        ("numba_helpers", "@kernel\ndef value(): return {}", "numba_helpers.value()"),
        ("nested.constants", "VALUE = {}", "nested.constants.VALUE"),
        ("levels", "class Level(enum.Enum): HIGH = {}", "levels.Level.HIGH.value"),
        ("ufuncs", "@numba.vectorize\ndef times(x): return x * {}", "ufuncs.times(1)"),
    ],
)
def test_no_way_of_reading_a_value_leaves_a_kernel_stale(run, tmp_path, module, definition, use):
    path = tmp_path / f"{module.replace('.', '/')}.py"
    path.parent.mkdir(exist_ok=True)
    header = "import enum, numba\nfrom factory.prior import kernel\n"
    (tmp_path / "reader.py").write_text(f"{header}import {module}\n@kernel\ndef read(): return {use}")
    for value in (1, 2):
        path.write_text(header + definition.format(value))
        assert __import__("reader").read() == value
        for name in {"reader", module, module.partition(".")[0]}:
            del sys.modules[name]


def test_every_kernel_of_ours_can_be_cached():
    load_parts()
    modules = [module for name, module in sys.modules.items() if name.startswith("factory.")]
    ours = [value for module in modules for value in vars(module).values() if isinstance(value, Dispatcher)]
    assert len(ours) > 10 and all(list(kernels._contents(each, set())) for each in ours)


def flip_a_bit(path, _):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)


DAMAGE = {
    "emptied": lambda path, _: path.write_bytes(b""),
    "cut short": lambda path, _: path.write_bytes(path.read_bytes()[:200]),
    "a flipped bit": flip_a_bit,
    "another kernel's": lambda path, other: path.write_bytes(other.read_bytes()),
    "a folder": lambda path, _: (path.unlink(), path.mkdir()),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_entry_is_compiled_again(run, tmp_path, damage):
    run()
    DAMAGE[damage](next(tmp_path.rglob("clip-*.kernel")), next(tmp_path.rglob("scale-*.kernel")))
    assert run() == ((2, 6, 6), 0)


def test_a_kernel_does_not_inherit_the_fast_maths_of_its_first_caller():
    assert kernel(lambda: 0).targetoptions["fastmath"] is False


def test_a_build_needs_no_writable_folder_but_its_own(tmp_path):
    """Files stand where the cache's folders would go, which stops root too."""
    root = Path(__file__).parents[2]
    for path in (root / "factory").rglob("*.*"):
        if "__pycache__" not in path.parts:
            copy = tmp_path / path.relative_to(root)
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(path.read_bytes())
            (copy.parent / "__pycache__").touch()
    blocked = str(tmp_path / "factory" / "__pycache__" / "below")
    environment = os.environ | dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), blocked)
    arguments = [
        "build",
        "--variant",
        "tabpfn-v1",
        "--n",
        "1",
        "--rows",
        "40",
        "--features",
        "3",
        "--workers",
        "1",
        "--out",
        "release",
    ]
    command = [sys.executable, "-c", "from factory.cli import main; main()", *arguments]
    environment["PYTHONPATH"] = f"{tmp_path}{os.pathsep}{root}"
    result = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert not list(tmp_path.rglob("*.kernel"))
