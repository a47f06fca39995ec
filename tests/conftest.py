"""Settings that keep Ray and the S3 clients on loopback, and the fixtures that every folder of tests shares."""

import os
import sys
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings

# Set before anything imports Ray or an AWS client. Without this file in its home, Ray asks cloud metadata addresses.
_home = tempfile.TemporaryDirectory(prefix="factory-home-")
(Path(_home.name) / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
for _name in [name for name in os.environ if name.startswith("AWS_") or name == "RAY_ADDRESS"]:
    del os.environ[_name]
os.environ.update(
    HOME=_home.name,
    RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",
    RAY_USAGE_STATS_ENABLED="0",
    RAY_USAGE_STATS_REPORT_URL="http://127.0.0.1:9/",
    AWS_EC2_METADATA_DISABLED="true",
    HF_HUB_OFFLINE="1",
)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def subnormal_floats():
    """The training commands flush subnormals to zero for their whole process, which here runs other tests next."""
    yield
    if torch := sys.modules.get("torch"):
        torch.set_flush_denormal(False)
