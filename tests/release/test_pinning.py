"""Workers compute the same bits whatever their caller has set or imported, and say so where they cannot."""

import json
import os
import re
import shutil
import subprocess
import sys

import numba
import numpy as np
import pytest

from benchmarks.emulated import worker_on
from benchmarks.machine_code import ESTIMATES
from cluster import Pool
from factory import episodes
from factory.build import live
from factory.build.numerics import UNSTABLE_FUNCTIONS, numeric_fingerprint
from factory.build.provenance import generator_identity, worker_environment
from factory.pinning import CLOSE_NOT_EQUAL, TARGET, UNPINNED, can_pin
from factory.prior import kernel
from factory.prior.plugins import built_in_files
from manifests import open_release
from manifests.invariants import content_digest
from tests.release.helpers import HOSTILE, SETTINGS, TINY, factory, tiny_recipe

pytestmark = pytest.mark.skipif(not can_pin(), reason="needs Linux on x86-64 with AVX2")

CALLER = """
import json, os, sys
import numba, numpy, threadpoolctl
import factory
from factory.build.rebuild import rebuild_release
from factory.build.verify import verify_release
from manifests import open_release
from manifests.invariants import content_digest

def state():
    blas = {each["filepath"]: each for each in threadpoolctl.threadpool_info()}
    numpys = [each for path, each in blas.items() if "numpy" in path]
    return dict(os.environ), numpys, numba.config.CPU_NAME, numpy.exp(numpy.arange(50, dtype="f")).tolist()

before = state()
live = [content_digest(episode) for episode in factory.episodes("g2b", 40, settings=sys.argv[2:], workers=1)]
equal = verify_release(sys.argv[1], regenerate=20, workers=1).regenerated["equal"]
rebuild_release(open_release(sys.argv[1]), "remade", workers=1)
assert state() == before
print(json.dumps([live, equal]))
"""


def test_a_caller_with_other_settings_gets_the_same_episodes_and_keeps_its_settings(reference, tmp_path):
    (tmp_path / ".numba_config.yaml").write_text("loop_vectorize: 0\n")
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("NPY_", "NUMBA_CPU"))}
    environment |= HOSTILE | {"PYTHONPATH": os.pathsep.join(sys.path)}
    command = [sys.executable, "-c", CALLER, reference, *SETTINGS]
    done = subprocess.run(command, env=environment, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout) == [list(map(content_digest, open_release(reference)[:40])), 20]


def fingerprint_of_a_worker(**environment):
    with Pool(1, worker_environment(tiny_recipe()) | environment) as pool:
        return pool.submit(numeric_fingerprint).result()


def test_numba_ignores_its_file_of_settings(tmp_path, monkeypatch):
    (tmp_path / ".numba_config.yaml").write_text("loop_vectorize: 0\n")
    monkeypatch.chdir(tmp_path)
    assert fingerprint_of_a_worker(NUMBA_CACHE_DIR=str(tmp_path)) == numeric_fingerprint()


def test_a_worker_is_pinned_even_if_python_loads_numpy_as_it_starts(tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text("import numpy")
    monkeypatch.syspath_prepend(tmp_path)
    assert fingerprint_of_a_worker(OPENBLAS_CORETYPE="Nehalem") == numeric_fingerprint()


@pytest.mark.skipif(not shutil.which("qemu-x86_64"), reason="needs qemu-user")
def test_a_processor_without_avx2_is_given_no_code_that_it_cannot_run():
    with worker_on("Nehalem") as pool:
        assert not pool.submit(can_pin).result()
        assert pool.submit(os.getenv, "OPENBLAS_CORETYPE").result() is None


def test_fastmath_in_a_plugin_brings_no_instruction_on_which_amd_and_intel_differ(tmp_path, monkeypatch):
    def inverse_roots(values):
        for place in range(len(values)):
            values[place] = np.float32(1) / np.sqrt(values[place])

    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))  # cached code cannot be inspected
    found = []
    for compiled in numba.njit(fastmath=True, error_model="numpy")(inverse_roots), kernel(inverse_roots, fastmath=True):
        compiled(np.ones(64, np.float32))
        found.append(bool(ESTIMATES.search(compiled.inspect_asm(compiled.signatures[0]))))
    assert found == [True, False]


def test_the_fingerprint_covers_what_other_code_may_call():
    ours = generator_identity(tiny_recipe())
    with_pandas, with_plugin, with_torch = (
        numeric_fingerprint(ours.model_copy(update={"libraries": {name: "1"}}))
        for name in ("pandas", "source of plugin", "torch")
    )
    assert with_pandas == numeric_fingerprint(ours) != with_plugin
    assert with_plugin.startswith(f"{TARGET}:") and with_torch.startswith(f"{UNPINNED}:")


def test_the_prior_calls_no_function_that_changes_with_the_version_of_glibc():
    call = re.compile(
        rf"^[^#\n]*\bnp\.({'|'.join(UNSTABLE_FUNCTIONS)}|logaddexp|arcsin|arccos|arctan2|arctanh)\(", re.M
    )
    found = {name: call.findall(path.read_text()) for name, path in built_in_files().items()}
    assert "factory.prior.realism.target_skew" in found
    assert {name: calls for name, calls in found.items() if calls} == {}, "write it with np.exp and np.log"


@pytest.mark.usefixtures("elsewhere")
def test_other_processors_say_that_their_episodes_are_close_and_not_equal(reference, tmp_path, monkeypatch):
    assert CLOSE_NOT_EQUAL in factory("build", *TINY, "--n", 2, "--out", tmp_path, "--workers", 1).stdout
    assert CLOSE_NOT_EQUAL in factory("inspect", tmp_path).stdout
    assert CLOSE_NOT_EQUAL not in factory("inspect", reference).stdout
    monkeypatch.setattr(live, "can_pin", lambda: False)
    with pytest.warns(UserWarning, match=CLOSE_NOT_EQUAL):
        episodes("g1a", 1)
