import contextlib
import json
import shutil
import subprocess
import sys
import time
from pathlib import Path

import psutil
from click.testing import CliRunner

from factory.cli import main
from factory.recipes import load_recipe

FACTORY = str(Path(sys.executable).with_name("factory"))
SETTINGS = ["shape.rows=48:64", "shape.features=3:5", "shape.classes=2:3", "shape.task=mixed"]
TINY = ["--variant", "g2b", *(part for setting in SETTINGS for part in ("--set", setting))]
N = 600  # two full shards and a short one
FORMATS = ["parquet", "zarr"]
OLD_BLAS = {"OPENBLAS_CORETYPE": "Nehalem", "NUMBA_CPU_NAME": "generic"}  # stands in for another kind of machine


def tiny_recipe(*settings):
    return load_recipe("g2b", [*SETTINGS, *settings])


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
