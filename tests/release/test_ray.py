"""Builds on real Ray nodes, all of them on loopback."""

import contextlib
import ipaddress
import os
import socket
import sys
from pathlib import Path
from unittest import mock

import psutil
import pytest

from cluster import SchedulerError, open_scheduler
from factory.build import build_release, provenance
from factory.build.verify import verify_release
from factory.errors import FactoryError
from factory.pinning import can_pin
from tests.release.helpers import (
    FACTORY,
    HOSTILE,
    TINY,
    N,
    is_gone,
    refusal,
    snapshot,
    started,
    tiny_recipe,
    wait_until,
    without_avx2,
)
from tests.release.schedulers import SchedulerContract
from tests.support import write_release

NODE = {"num_cpus": 1, "object_store_memory": 80 << 20}
ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def cluster():
    import ray
    from ray.cluster_utils import Cluster

    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    noticing = {"health_check_initial_delay_ms": 0, "health_check_period_ms": 500, "health_check_failure_threshold": 6}
    head = {**NODE, "include_dashboard": True, "dashboard_port": port, "_system_config": noticing}
    with mock.patch.dict(os.environ, OMP_NUM_THREADS="8", PYTHONPATH=str(ROOT)):
        cluster = Cluster(initialize_head=True, head_node_args=head)
        cluster.dashboard = f"http://127.0.0.1:{port}"
        ray.init(cluster.address, log_to_driver=False)
        yield cluster
        ray.shutdown()
        cluster.shutdown()


class TestRay(SchedulerContract):
    @pytest.fixture
    def open_scheduler(self, cluster):
        return lambda environment: open_scheduler(None, cluster.address, environment)


def test_a_node_with_its_own_settings_that_is_killed_mid_build_changes_nothing(cluster, tmp_path):
    with mock.patch.dict(os.environ, HOSTILE if can_pin() else {}):
        doomed, n = [cluster.add_node(**NODE)], 2048

    def kill(stage, done, total):
        if done and doomed:
            cluster.remove_node(doomed.pop(), allow_graceful=False)

    build_release(tiny_recipe(), n, tmp_path / "ray", ray=cluster.address, progress=kill)
    build_release(tiny_recipe(), n, tmp_path / "pool")
    assert not doomed and snapshot(tmp_path / "ray") == snapshot(tmp_path / "pool")


def test_nodes_whose_arithmetic_differs_need_permission(cluster, tmp_path):
    with without_avx2():
        node = cluster.add_node(**NODE)
    try:
        assert "numeric fingerprints differ" in refusal("build", *TINY, "--n", 8, "--out", tmp_path, "--ray", "auto")
        assert snapshot(tmp_path) == {}
        assert build_release(tiny_recipe(), 8, tmp_path, ray="auto", allow_mixed_numerics=True).generated == 8
    finally:
        cluster.remove_node(node)


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
def test_a_node_that_cannot_see_the_output_stops_the_build(cluster, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # This path names one folder for the driver and another for the node, as a local disk would.
    with pytest.raises(FactoryError, match=r"node .* cannot see /proc/self/cwd/out"):
        build_release(tiny_recipe(), 8, "/proc/self/cwd/out", ray=cluster.address)
    assert snapshot(tmp_path) == {}


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
def test_a_node_that_cannot_see_a_release_does_not_call_it_damaged(cluster, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert not verify_release(write_release(tmp_path / "out", 8), ray=cluster.address).problems
    with pytest.raises(FactoryError, match=r"node .* cannot see /proc/self/cwd/out"):
        verify_release("/proc/self/cwd/out", ray=cluster.address)


def test_a_node_with_other_code_stops_the_build(cluster, tmp_path, monkeypatch):
    monkeypatch.setattr(provenance, "PRIOR_VERSION", 99)
    monkeypatch.setenv("RAY_ADDRESS", cluster.address)
    with pytest.raises(FactoryError, match=r"node .* runs different generator code: the build's prior_version is 99"):
        build_release(tiny_recipe(), 8, tmp_path)
    assert snapshot(tmp_path) == {}


def test_a_node_without_the_package_is_named(cluster, tmp_path, monkeypatch):
    (tmp_path / "only_here.py").write_text("def task(item): pass")
    monkeypatch.syspath_prepend(tmp_path)
    from only_here import task

    with (
        open_scheduler(None, "auto", {}) as scheduler,
        pytest.raises(SchedulerError, match=r"node .* named 'only_here'"),
    ):
        scheduler.on_each_node(task, None)


def test_a_submitted_job_joins_its_cluster(cluster, tmp_path, reference):
    import ray

    submit = [Path(FACTORY).with_name("ray"), "job", "submit", "--address", cluster.dashboard, "--"]
    with started("build", *TINY, "--n", N, "--out", tmp_path, command=[*submit, FACTORY]) as process:
        output = "".join(process.communicate())
    assert process.returncode == 0, output
    assert snapshot(tmp_path) == snapshot(reference)
    assert any(str(tmp_path) in job["Entrypoint"] for job in ray._private.state.jobs())


def test_a_private_cluster_stays_on_loopback_even_under_uv_run(tmp_path, reference):
    (tmp_path / "sub").mkdir()
    uv = [Path(FACTORY).with_name("uv"), "run", "--offline", "--no-project", "--python", sys.executable, FACTORY]
    unset = ("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "RAY_USAGE_STATS_ENABLED", "RAY_ENABLE_UV_RUN_RUNTIME_ENV")
    environment = {name: value for name, value in os.environ.items() if name not in unset}
    arguments = "build", *TINY, "--n", N, "--out", "out", "--ray", "local", "--workers", 1
    with started(*arguments, command=uv, cwd=tmp_path / "sub", env=environment) as process:
        wait_until(lambda: list(tmp_path.glob("sub/out/specs/*.json")) or process.poll() is not None)
        family, listening = psutil.Process(process.pid).children(recursive=True), set()
        for member in family:
            with contextlib.suppress(psutil.NoSuchProcess):
                listening |= {c.laddr.ip for c in member.net_connections() if c.status == psutil.CONN_LISTEN}
        [raylet] = [member.environ() for member in family if not is_gone(member) and member.name() == "raylet"]
        output = "".join(process.communicate())
    assert process.returncode == 0, output
    assert listening and all(ipaddress.ip_address(ip.removeprefix("::ffff:")).is_loopback for ip in listening)
    assert raylet["RAY_USAGE_STATS_ENABLED"] == "0"
    assert snapshot(tmp_path / "sub/out") == snapshot(reference)
    wait_until(lambda: all(map(is_gone, family)))


@pytest.mark.parametrize("address", ["127.0.0.1:{port}", "http://127.0.0.1:{port}"])
def test_a_wrong_address_fails_in_one_line(tmp_path, address):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = address.format(port=unused.getsockname()[1])
        with started("build", "--n", 8, "--out", tmp_path, "--ray", address) as process:
            [line] = process.communicate()[1].splitlines()
    assert line.startswith(f"Error: cannot join Ray at {address}") and snapshot(tmp_path) == {}
