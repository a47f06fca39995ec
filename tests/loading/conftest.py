import multiprocessing

import pytest

from tests.support import write_release
from tests.support.s3 import s3, s3_server  # noqa: F401


@pytest.fixture(scope="session")
def uneven(tmp_path_factory):
    """Blocks of 8 and shards of 16, with a short last block and shard."""
    return write_release(tmp_path_factory.mktemp("uneven"), 77)


@pytest.fixture
def start_method(request):
    """Sets how worker processes start, as a user would."""
    before = multiprocessing.get_start_method(allow_none=True)
    multiprocessing.set_start_method(request.param, force=True)
    yield request.param
    multiprocessing.set_start_method(before, force=True)
