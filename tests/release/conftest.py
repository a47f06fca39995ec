import shutil

import pytest

from factory.build import build_release
from tests.release.helpers import N, tiny_recipe, without_avx2
from tests.support.s3 import s3, s3_server  # noqa: F401
from tests.support.web import web, web_server  # noqa: F401


@pytest.fixture(scope="session")
def reference(tmp_path_factory):
    """An undisturbed build by one worker. Never changed."""
    folder = tmp_path_factory.mktemp("reference")
    build_release(tiny_recipe(), N, folder, workers=1)
    return folder


@pytest.fixture
def built(reference, tmp_path):
    """A copy of the reference that a test may change."""
    return shutil.copytree(reference, tmp_path / "built")


@pytest.fixture
def elsewhere():
    """Workers run as if on another kind of machine."""
    with without_avx2():
        yield
