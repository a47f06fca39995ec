import contextlib
import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path
from unittest import mock

import psutil
from click.testing import CliRunner

from factory.cli import main
from factory.recipes import load_recipe

FACTORY = str(Path(sys.executable).with_name("factory"))
SETTINGS = ["shape.rows=48:64", "shape.features=3:5", "shape.classes=2:3", "shape.task=mixed"]
TINY = ["--variant", "g2b", *(part for setting in SETTINGS for part in ("--set", setting))]
N = 600  # two full shards and a short one
FORMATS = ["parquet", "zarr"]
HOSTILE = {  # each would change the episodes if a worker obeyed it
    "NPY_ENABLE_CPU_FEATURES": "",
    "NPY_DISABLE_CPU_FEATURES": "X86_V3 X86_V4 AVX512_ICL AVX512_SPR AVX2 FMA3",
    "OPENBLAS_CORETYPE": "Nehalem",
    "OPENBLAS_BLOCK_FACTOR": "10",
    "NUMBA_CPU_NAME": "generic",
    "NUMBA_OPT": "1",
    "GLIBC_TUNABLES": "glibc.malloc.tcache_count=8:glibc.cpu.hwcaps=-AVX2,-FMA",
}


def tiny_recipe(*settings):
    return load_recipe("g2b", [*SETTINGS, *settings])


@contextlib.contextmanager
def without_avx2():
    """Processes that start meanwhile see a processor that cannot be pinned, and compute as an old one does."""
    folder = str(Path(__file__).with_name("without_avx2"))
    search = os.pathsep.join([folder, *sys.path])
    with (
        mock.patch.object(sys, "path", [folder, *sys.path]),
        mock.patch.dict(os.environ, PYTHONPATH=search, OPENBLAS_CORETYPE="Nehalem"),
    ):
        yield


def factory(*arguments):
    """Run a command in this process. Its workers are real."""
    return CliRunner().invoke(main, [str(argument) for argument in arguments], catch_exceptions=False)


def refusal(*arguments):
    """The one line with which a command fails."""
    result = factory(*arguments)
    [line] = [line for line in result.stderr.splitlines() if not line.startswith(("Checking", "Generating"))]
    assert result.exit_code == 1
    return line


@contextlib.contextmanager
def started(*arguments, command=(FACTORY,), **options):
    with subprocess.Popen(
        [*command, *map(str, arguments)], text=True, stdout=subprocess.PIPE, stderr=subprocess.PIPE, **options
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def committed(folder):
    return sorted(Path(folder).glob("manifests/*/*.json"))


def snapshot(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def unfinish(folder):
    """Leave a release as a build that was killed just before publishing would."""
    shutil.rmtree(folder / "versions")
    (folder / "manifest.json").unlink()
    (folder / "README.md").unlink()


def edit_manifests(folder, change):
    for path in [folder / "manifest.json", *folder.glob("versions/*.json")]:
        manifest = json.loads(path.read_text())
        change(manifest)
        path.write_text(json.dumps(manifest))
