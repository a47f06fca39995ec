import os
import sys
import time

import psutil
import pytest

from cluster import Pool, SchedulerError
from tests.release.chores import write_broken_package
from tests.release.helpers import TINY, N, is_gone, snapshot, started, wait_until
from tests.release.schedulers import SchedulerContract


class TestPool(SchedulerContract):
    @pytest.fixture
    def open_scheduler(self):
        return lambda environment: Pool(2, environment)


def test_a_task_that_always_kills_its_worker_ends_the_run():
    with Pool(1) as pool, pytest.raises(SchedulerError, match=r"4 workers died on one task \(status 3\)"):
        list(pool.map(os._exit, [3]))


def test_closing_abandons_running_tasks():
    with Pool(1) as pool:
        worker = psutil.Process(pool.submit(os.getpid).result())
        pool.submit(time.sleep, 1000)
    assert is_gone(worker)


def test_a_busy_worker_ends_with_its_killed_driver():
    script = """import os, time, cluster
pool = cluster.Pool(1)
print(pool.submit(os.getpid).result(), flush=True)
pool.submit(time.sleep, 1000).result()"""
    with started("-c", script, command=[sys.executable]) as driver:
        worker = psutil.Process(int(driver.stdout.readline()))
    wait_until(lambda: is_gone(worker))


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="this system has no affinity masks")
def test_the_default_size_respects_affinity():
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(allowed)})
    try:
        assert Pool().size == 1
    finally:
        os.sched_setaffinity(0, allowed)


def test_a_build_whose_workers_cannot_import_a_library_says_why_and_loses_nothing(built, tmp_path):
    write_broken_package(tmp_path, "pyarrow")
    before, environment = snapshot(built), os.environ | {"PYTHONPATH": os.pathsep.join([str(tmp_path), *sys.path])}
    with started("build", *TINY, "--n", N + 1, "--out", built, "--workers", 1, env=environment) as process:
        *progress, last = process.communicate()[1].splitlines()
    assert process.returncode == 1 and all(line.startswith(("Checking", "Generating")) for line in progress)
    assert "could not import pyarrow" in last and "brew install libomp" in last
    assert snapshot(built) == before
