"""The launch files, as far as they can be checked without a cluster. `.ci/check-slurm` runs slurm.sh under Slurm."""

import json
import os
import re
import shlex
import socket
import subprocess
import sys
from importlib.resources import files

import jsonschema
import psutil
import pytest
import yaml

from tests.release.helpers import factory, is_gone, wait_until

LAUNCH = files("cluster") / "launch"


def test_the_ray_up_file_fits_rays_schema():
    schema = json.loads((files("ray") / "autoscaler/ray-schema.json").read_text())
    jsonschema.validate(yaml.safe_load((LAUNCH / "ray-up.yaml").read_text()), schema)


def test_the_image_has_what_rays_autoscaler_and_kuberays_probes_run():
    installs = " ".join(re.findall(r"^RUN (?:.*\\\n)*.*", (LAUNCH / "Dockerfile").read_text(), re.MULTILINE))
    assert {"openssh-client", "rsync", "boto3", "wget", "'ray[default]'"} <= set(installs.split())


def test_kuberay_manages_the_token_and_every_pod_has_the_image_and_the_secrets():
    text = (LAUNCH / "rayjob.yaml").read_text()
    cluster = yaml.safe_load(text)["spec"]["rayClusterSpec"]
    assert cluster["authOptions"] == {"mode": "token"}
    assert tuple(map(int, cluster["rayVersion"].split("."))) >= (2, 52, 0)
    assert "RAY_AUTH" not in text  # a token of our own would not be the one that the operator sends
    pods = [group["template"] for group in [cluster["headGroupSpec"], *cluster["workerGroupSpecs"]]]
    assert len({(c["image"], str(c["envFrom"])) for pod in pods for c in pod["spec"]["containers"]}) == 1


@pytest.mark.parametrize("name", ["rayjob.yaml", "ray-up.yaml", "slurm.sh"])
def test_the_example_build_plans(name, tmp_path):
    options = re.search(r"(--variant .*) --out", (LAUNCH / name).read_text())[1]
    assert "4,000,000" in factory("build", *shlex.split(options), "--out", tmp_path, "--dry-run").stdout


# Each node runs $ON_<its name> before it joins, which it does by leaving its process number in a file.
STAND_INS = {
    "scontrol": r'printf "%s\n" 127.0.0.1 second third',
    "srun": 'export NODE=${1#*=}; while [[ $1 == --* ]]; do shift; done; SLURM_CPUS_ON_NODE=${#NODE} exec "$@"',
    "ray": 'hook=ON_${NODE//./}; eval "${!hook}"; echo "$$ $RAY_AUTH_TOKEN $*" >"$NODE.node"; exec sleep 100',
    "factory": 'printf "%s\\n" "$@" >build; cat *.node >joined; exit "$BUILD_STATUS"',
    "python": f'exec {shlex.quote(sys.executable)} -S "$@"',
}
RAY_MODULE = """import glob
def init(*_, **__): pass
def nodes(): return [{"Alive": True} for _ in glob.glob("*.node")]
"""


@pytest.fixture
def slurm_job(tmp_path):
    for name, script in STAND_INS.items():
        (tmp_path / name).write_text(f"#!/usr/bin/env bash\n{script}\n")
        (tmp_path / name).chmod(0o755)
    (tmp_path / "ray.py").write_text(RAY_MODULE)

    def run(**settings):
        with socket.create_server(("127.0.0.1", 0)) as head, (tmp_path / "errors").open("w") as errors:
            job = {"PATH": f"{tmp_path}:{os.environ['PATH']}", "SLURM_JOB_NODELIST": "", "BUILD_STATUS": "0"}
            job |= {"HEAD_PORT": str(head.getsockname()[1]), **settings}
            command = ["bash", str(LAUNCH / "slurm.sh"), "--out", "a b"]
            status = subprocess.run(command, cwd=tmp_path, env=job, stderr=errors, timeout=60).returncode
        for node in tmp_path.glob("*.node"):
            pid = int(node.read_text().split()[0])
            wait_until(lambda pid=pid: not psutil.pid_exists(pid) or is_gone(psutil.Process(pid)), 10)
        return status, (tmp_path / "errors").read_text()

    return run


@pytest.mark.parametrize("status", [0, 3])
def test_a_slurm_job_waits_for_every_node_and_ends_with_the_builds_status(slurm_job, tmp_path, status):
    assert slurm_job(ON_third="sleep 0.3", BUILD_STATUS=str(status)) == (status, "")
    assert re.fullmatch(r"build\n--ray\n127.0.0.1:\d+\n--out\na b\n", (tmp_path / "build").read_text())
    nodes = [line.split() for line in (tmp_path / "joined").read_text().splitlines()]
    assert [words[4] for words in nodes] == [f"--num-cpus={len(name)}" for name in ("127.0.0.1", "second", "third")]
    assert ["--head" in words for words in nodes] == [True, False, False]
    assert [len(token) for token in {words[1] for words in nodes}] == [64]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"ON_third": "exit 1"}, "Ray stopped before all 3 nodes joined"),
        ({"ON_third": "exec sleep 100", "START_SECONDS": "1"}, "1 seconds passed before all 3 nodes joined"),
    ],
)
def test_a_slurm_job_fails_if_a_node_never_joins(slurm_job, tmp_path, settings, cause):
    assert slurm_job(**settings) == (1, f"Error: {cause}\n")
    assert not (tmp_path / "build").exists()
