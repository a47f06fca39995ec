"""Settings that keep Ray and the storage clients on loopback, and the fixtures that every folder of tests shares."""

import os
import sys
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings

from factory import pinning

# Set before anything imports Ray or an AWS client. Without this file in its home, Ray asks cloud metadata addresses.
_home = tempfile.TemporaryDirectory(prefix="factory-home-")
(Path(_home.name) / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
_THE_USERS_OWN = ("AWS_", "AZURE_", "GOOGLE_", "HF_TOKEN", "FACTORY_READ_CACHE", "RAY_ADDRESS")
for _name in [name for name in os.environ if name.startswith(_THE_USERS_OWN) or name.lower().endswith("_proxy")]:
    del os.environ[_name]
os.environ.update(
    HOME=_home.name,
    RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",
    RAY_USAGE_STATS_ENABLED="0",
    RAY_USAGE_STATS_REPORT_URL="http://127.0.0.1:9/",
    AWS_EC2_METADATA_DISABLED="true",
    HF_HUB_OFFLINE="1",
    HF_ENDPOINT="http://127.0.0.1:9",
    HF_HOME=_home.name,
    STORAGE_EMULATOR_HOST="http://127.0.0.1:9",
    NO_GCE_CHECK="true",
    AZURE_STORAGE_CONNECTION_STRING="BlobEndpoint=http://127.0.0.1:9/none;SharedAccessSignature=none",
)

# So that episodes made in this process equal a worker's, and both use the same compiled kernels.
if pinning.can_pin():
    assert "numpy" not in sys.modules
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    pinning.load_pinned_libraries()

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def subnormal_floats():
    """The training commands flush subnormals to zero for their whole process, which here runs other tests next."""
    yield
    if torch := sys.modules.get("torch"):
        torch.set_flush_denormal(False)
