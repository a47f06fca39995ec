"""A process of the pool: `python -m cluster.worker DESCRIPTOR`."""

import os
import queue
import sys
import threading
import traceback
from multiprocessing.connection import Connection
from multiprocessing.reduction import ForkingPickler


def serve(connection: Connection) -> None:
    tasks: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(connection, tasks), daemon=True).start()
    while True:
        task = tasks.get()
        try:
            function, arguments = ForkingPickler.loads(task)
            connection.send((function(*arguments), None))
        except Exception as error:
            error.add_note(f"In a worker:\n{traceback.format_exc()}")
            connection.send((None, error))


def _listen(connection: Connection, tasks: "queue.SimpleQueue[bytes]") -> None:
    try:
        while True:
            tasks.put(connection.recv_bytes())
    finally:
        os._exit(0)  # the driver has gone, however it went


if __name__ == "__main__":
    serve(Connection(int(sys.argv[1])))
