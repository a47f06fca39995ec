"""The launch files cannot be run without a cluster, but their syntax and their commands can be checked."""

import json
import re
import shlex
import subprocess
from importlib.resources import files

import jsonschema
import pytest
import yaml

from tests.release.helpers import factory

LAUNCH = files("cluster") / "launch"


def test_the_ray_up_file_fits_rays_schema():
    schema = json.loads((files("ray") / "autoscaler/ray-schema.json").read_text())
    jsonschema.validate(yaml.safe_load((LAUNCH / "ray-up.yaml").read_text()), schema)


def test_the_slurm_script_parses():
    assert subprocess.run(["bash", "-n", str(LAUNCH / "slurm.sh")]).returncode == 0


def test_every_pod_of_the_kuberay_job_has_one_image_and_the_secrets():
    job = yaml.safe_load((LAUNCH / "rayjob.yaml").read_text())["spec"]
    groups = [job["rayClusterSpec"]["headGroupSpec"], *job["rayClusterSpec"]["workerGroupSpecs"]]
    pods = [job["submitterPodTemplate"], *(group["template"] for group in groups)]
    assert len({(c["image"], str(c["envFrom"])) for pod in pods for c in pod["spec"]["containers"]}) == 1


@pytest.mark.parametrize("name", ["rayjob.yaml", "ray-up.yaml", "slurm.sh"])
def test_the_example_build_plans(name, tmp_path):
    options = re.search(r"(--variant .*) --out", (LAUNCH / name).read_text())[1]
    assert "4,000,000" in factory("build", *shlex.split(options), "--out", tmp_path, "--dry-run").stdout
