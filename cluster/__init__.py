"""Runs tasks on a local pool or on Ray."""

import os
from collections.abc import Mapping

from cluster.pool import Pool
from cluster.scheduler import SETUP_VARIABLE, Scheduler, SchedulerError, usable_cpus

__all__ = ["SETUP_VARIABLE", "Pool", "Scheduler", "SchedulerError", "open_scheduler", "usable_cpus"]


def open_scheduler(workers: int | None, ray: str | None, environment: Mapping[str, str]) -> Scheduler:
    """Ray if `ray` or RAY_ADDRESS names a cluster, and else a pool on this machine.

    Args:
        workers: The most tasks at a time. By default, one per core.
        ray: "local", "auto" or the address of a Ray cluster.
        environment: Variables to set in each worker before it starts.
    """
    if address := ray or os.environ.get("RAY_ADDRESS"):
        from cluster.ray_cluster import RayCluster

        return RayCluster(address, workers, environment)
    return Pool(workers, environment)
