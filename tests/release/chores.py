"""Tasks for the schedulers' tests, kept where workers can import them."""

import os
import signal
from pathlib import Path


def die_once(marker):
    if not Path(marker).exists():
        Path(marker).touch()
        os.kill(os.getpid(), signal.SIGKILL)
    return "survived"


def blas_threads(_):
    import numpy  # noqa: F401
    from threadpoolctl import threadpool_info

    return {library["num_threads"] for library in threadpool_info()}


def write_then_die_once(job, marker, task):
    from factory.build.tasks import make_shard

    receipt = make_shard(job, task)
    die_once(marker)
    return receipt
