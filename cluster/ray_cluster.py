"""Tasks on Ray: a cluster that is already running, or a private one on this machine."""

import functools
import logging
import os
import pickle
import re
import socket
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any
from urllib.parse import urlsplit

from cluster.failure import result_or_raise, run_task
from cluster.pool import Pool
from cluster.scheduler import RETRIES, R, Scheduler, SchedulerError, T, usable_cpus

# Ray reads these as it is imported.
_PRIVATE_CLUSTER_SETTINGS = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # despite the name, this keeps every server on loopback on Linux too
    "RAY_USAGE_STATS_ENABLED": "0",
}
_DRIVER_DEFAULTS = {
    # Under `uv run`, Ray would upload the working directory, releases and all, and install it on every node.
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
    # A task on a node that falls silent is tried again only when a ping goes unanswered, which by default takes up to
    # seven minutes. Workers refuse pings that come more often than once per minute.
    "RAY_grpc_client_keepalive_time_ms": "65000",
    "RAY_grpc_client_keepalive_timeout_ms": "30000",
}
_RECOUNT_SECONDS = 2.0


class RayCluster(Scheduler):
    """Ray's tasks behind the Scheduler's interface.

    Args:
        address: "local" for a private cluster, or "auto", HOST:PORT or ray://HOST:PORT for a running one.
        workers: The size of a private cluster, or the most tasks at a time on a running one.
        environment: Variables to set in each worker before it starts.
    """

    distributed = True

    def __init__(self, address: str, workers: int | None, environment: Mapping[str, str]) -> None:
        for name, value in _DRIVER_DEFAULTS.items():
            os.environ.setdefault(name, value)
        if address == "local":
            os.environ.update(_PRIVATE_CLUSTER_SETTINGS)
        import ray

        self._ray: Any = ray
        self._workers, self._environment = workers, tuple(environment.items())
        self._pending: list[Any] = []
        self._cpus, self._counted_at = 0, -_RECOUNT_SECONDS
        self._owns_connection = not ray.is_initialized()
        if self._owns_connection:
            self._connect(address)

    def map(self, function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
        task = self._task(num_cpus=1, max_retries=RETRIES)
        for item in items:
            while len(self._pending) >= self._max_pending():
                yield from self._collect()
            self._pending.append(task.remote(self._pickle(function, item)))
        while self._pending:
            yield from self._collect()

    def on_each_node(self, function: Callable[[T], R], item: T) -> dict[str, R]:
        from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

        # Soft, so that a node that dies meanwhile is replaced by another.
        strategies = {
            f"{node['NodeManagerHostname']} ({node['NodeID'][:8]})": NodeAffinitySchedulingStrategy(
                node["NodeID"], True
            )
            for node in self._ray.nodes()
            if node["Alive"] and node["Resources"].get("CPU", 0) >= 1
        }
        if not strategies:  # an autoscaler adds its first node once a task waits for one
            [result] = self.map(function, [item])
            return {"the first node": result}
        references = {
            name: self._task(num_cpus=0, scheduling_strategy=strategy).remote(self._pickle(function, item))
            for name, strategy in strategies.items()
        }
        return {name: self._result(reference, f"node {name}") for name, reference in references.items()}

    def close(self) -> None:
        for reference in self._pending:
            self._ray.cancel(reference, force=True)
        self._pending = []
        if self._owns_connection:
            self._ray.shutdown()

    def _connect(self, address: str) -> None:
        options = {}
        if address == "local":
            self._ray._private.ray_constants.ENABLE_RAY_CLUSTER = False  # in case the caller imported Ray first
            options = {"num_cpus": self._workers or usable_cpus(), "include_dashboard": False}
        try:
            if address not in ("local", "auto"):
                # Ray itself retries a wrong address for minutes.
                parts = urlsplit(address if "://" in address else f"//{address}")
                if parts.scheme.startswith("http") or not parts.port:
                    raise ValueError("give local, auto, the head's HOST:PORT or ray://HOST:PORT")
                socket.create_connection((parts.hostname, parts.port), timeout=10).close()
            self._ray.init(address, logging_level=logging.ERROR, log_to_driver=False, **options)
        except (OSError, ValueError, RuntimeError, self._ray.exceptions.RayError) as error:
            raise SchedulerError(f"cannot join Ray at {address}: {_last_line(error)}") from error

    def _task(self, **options: Any) -> Any:
        return self._ray.remote(**options)(run_task)

    def _pickle(self, function: Callable[[T], R], item: T) -> bytes:
        """Left to Ray, an import that fails while the task is unpickled would lose its cause."""
        task = self._ray.cloudpickle.dumps((function, (item,)))
        return pickle.dumps((_run_in_child, (self._environment, task)))

    def _max_pending(self) -> int:
        """Twice the cores, so that no worker waits for the driver and an autoscaler sees demand."""
        if time.monotonic() - self._counted_at >= _RECOUNT_SECONDS:
            self._cpus, self._counted_at = int(self._ray.cluster_resources().get("CPU", 0)), time.monotonic()
        return self._workers if self._workers and self._workers < self._cpus else max(2 * self._cpus, 2)

    def _collect(self) -> list[Any]:
        ready, self._pending = self._ray.wait(self._pending, timeout=_RECOUNT_SECONDS)
        return [self._result(reference, "a node") for reference in ready]

    def _result(self, reference: Any, node: str) -> Any:
        try:
            outcome = self._ray.get(reference)
        except self._ray.exceptions.RayError as error:
            if "ModuleNotFoundError" in str(error):
                missing = re.findall(r"No module named \S+", str(error)) or ["a module is missing"]
                raise SchedulerError(f"{node} does not have the same code installed: {missing[-1]}") from error
            raise SchedulerError(f"Ray could not run a task on {node}: {_last_line(error)}") from error
        return result_or_raise(pickle.loads(result_or_raise(outcome)))


def _run_in_child(environment: tuple[tuple[str, str], ...], task: bytes) -> bytes:
    """Ray's own worker may have loaded NumPy before any task arrives, so it hands each to a worker like the pool's."""
    return _child(environment).run_pickled(task)


@functools.lru_cache(maxsize=1)  # a child ends when its pool is dropped, or when Ray's worker ends
def _child(environment: tuple[tuple[str, str], ...]) -> Pool:
    return Pool(1, dict(environment))


def _last_line(error: BaseException) -> str:
    return str(error).strip().rpartition("\n")[2]
