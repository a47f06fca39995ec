"""A process of the pool: `python -m cluster.worker DESCRIPTOR`."""

import gc
import itertools
import os
import pkgutil
import queue
import sys
import threading
from multiprocessing.connection import Connection

from cluster.failure import Failure, run_task
from cluster.scheduler import SETUP_VARIABLE


def serve(connection: Connection) -> None:
    failure = _set_up()  # before anything is received, since it may start this process again
    tasks: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    threading.Thread(target=_receive_tasks, args=(connection, tasks), daemon=True).start()
    for number in itertools.count():
        try:
            task = tasks.get()
            connection.send(failure or run_task(task))
        except Exception as error:  # the result cannot be pickled
            connection.send(Failure.of(error))
        if number == 0:  # or each full collection would walk through all that the first task imported
            gc.collect()
            gc.freeze()


def _set_up() -> Failure | None:
    try:
        if name := os.environ.get(SETUP_VARIABLE):
            pkgutil.resolve_name(name)()
    except Exception as error:
        return Failure.of(error)
    return None


def _receive_tasks(connection: Connection, tasks: "queue.SimpleQueue[bytes]") -> None:
    try:
        while True:
            tasks.put(connection.recv_bytes())
    finally:
        os._exit(0)  # the driver has gone, however it went


if __name__ == "__main__":
    serve(Connection(int(sys.argv[1])))
