"""Remakes a release by installing its stored code into a temporary environment, and running that."""

import io
import os
import shutil
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Sequence
from pathlib import Path

from factory.build.code.requirements import checked_pins, is_pin
from factory.build.provenance import library_versions
from factory.errors import FactoryError
from factory.prior.plugins import PATH_VARIABLE
from manifests import Release
from manifests.schema import Manifest
from manifests.verify import read_code_file

FRESH_VARIABLE = "FACTORY_IN_STORED_CODE"  # set for the stored code, which then need not say how to run itself
_WOULD_BRING_OTHER_CODE = {"PYTHONPATH", "PYTHONHOME", "RAY_ADDRESS", PATH_VARIABLE}
_COMMITS = {("0.1.0", 2): "40ae4dc"}  # of the versions that stored no code, by package and prior version


def needed_version(manifest: Manifest) -> str:
    """What made a release, in words. A manifest may hold any text, so only what is a version is repeated."""
    generator = manifest.generator
    ours = generator.package_version if is_pin(f"a=={generator.package_version}") else "of an unknown version"
    prior = generator.prior_version if isinstance(generator.prior_version, int) else 0
    commit = f"commit {_COMMITS[ours, prior]}, " if (ours, prior) in _COMMITS else ""
    pins = " ".join(filter(is_pin, (f"{name}=={version}" for name, version in library_versions(generator).items())))
    return f"episode-factory {ours} ({commit}prior version {prior})" + (f" with {pins}" if pins else "")


def rebuild_with_stored_code(release: Release, options: Sequence[str]) -> int:
    """Run the release's own `factory rebuild`, and return its exit status. Its output is this process's.

    Args:
        release: Its code is checked against its hashes, installed and run, so it must be trusted.
        options: For `factory rebuild`, such as `--out=remade`.
    """
    storage, code = release.storage, release.manifest.code
    if not code:
        raise FactoryError(f"{release.uri} stores no code: remaking it needs {needed_version(release.manifest)}")
    pins = checked_pins(read_code_file(storage, code.requirements), storage.locate(code.requirements.path))
    variables = {name: value for name, value in os.environ.items() if name not in _WOULD_BRING_OTHER_CODE}
    with tempfile.TemporaryDirectory(prefix="factory-rebuild-") as name:
        work = Path(name)
        (wheel := work / Path(code.wheel.path).name).write_bytes(read_code_file(storage, code.wheel))
        if code.user_code:
            zipfile.ZipFile(io.BytesIO(read_code_file(storage, code.user_code))).extractall(work / "user")
        # A copy, so that the stored code needs neither the release's credentials nor its kind of storage.
        (manifest := work / "manifest.json").write_bytes(release.manifest.encode())
        python = _create_environment(code.python, work / "environment", variables)
        install = [python, "-m", "pip", "install", "--quiet", "--no-deps", "--no-compile", "--", str(wheel), *pins]
        _run("install the release's requirements", install, work, variables)
        variables |= {PATH_VARIABLE: str(work / "user"), FRESH_VARIABLE: "1"}
        rebuild = [python, "-P", "-c", "from factory.cli import main; main()", "rebuild", str(manifest), "--trust-code"]
        return subprocess.run([*rebuild, *options], env=variables).returncode


def _create_environment(version: str, folder: Path, variables: dict[str, str]) -> str:
    """Its interpreter: the release's version of Python if there is one here, since the pins may need it."""
    running = f"{sys.version_info.major}.{sys.version_info.minor}"
    base = sys.executable
    # pyenv has a command for each version that it knows, which fails unless that version is selected.
    if version != running and (other := shutil.which(f"python{version}")):
        base = base if subprocess.run([other, "-V"], capture_output=True).returncode else other
    _run("create an environment", [base, "-m", "venv", str(folder)], folder.parent, variables)
    return str(folder / "bin" / "python")


def _run(purpose: str, command: list[str], folder: Path, variables: dict[str, str]) -> None:
    """The command's own errors reach the terminal."""
    if status := subprocess.run(command, cwd=folder, env=variables, stdout=sys.__stderr__).returncode:
        raise FactoryError(f"cannot {purpose}: {Path(command[0]).name} -m {command[2]} exited with {status}")
