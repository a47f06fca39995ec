"""A process of the pool: `python -m cluster.worker DESCRIPTOR`."""

import os
import queue
import sys
import threading
from multiprocessing.connection import Connection

from cluster.failure import Failure, run_task


def serve(connection: Connection) -> None:
    tasks: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    threading.Thread(target=_receive_tasks, args=(connection, tasks), daemon=True).start()
    while True:
        try:
            connection.send(run_task(tasks.get()))
        except Exception as error:  # the result cannot be pickled
            connection.send(Failure.of(error))


def _receive_tasks(connection: Connection, tasks: "queue.SimpleQueue[bytes]") -> None:
    try:
        while True:
            tasks.put(connection.recv_bytes())
    finally:
        os._exit(0)  # the driver has gone, however it went


if __name__ == "__main__":
    serve(Connection(int(sys.argv[1])))
