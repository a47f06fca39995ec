"""Carries a task's exception from a worker to the driver, even one that cannot be pickled or unpickled."""

import contextlib
import pickle
import socket
import traceback
from dataclasses import dataclass
from typing import Any

from cluster.scheduler import SchedulerError


@dataclass(frozen=True)
class Failure:
    """Holds only text and bytes, so it always arrives."""

    summary: str  # one line
    traceback: str
    message: str
    pickled: bytes | None  # None where the summary is all that the user needs, or the exception has no pickle

    @classmethod
    def of(cls, error: BaseException) -> "Failure":
        package, pickled = _package_being_imported(error), None
        if isinstance(error, Exception) and not package and not isinstance(error, ImportError):
            with contextlib.suppress(Exception):
                pickled = pickle.dumps(error)
        action = f"could not import {package}" if package else "failed"
        cause = " ".join(f"{type(error).__name__}: {_message(error)}".split())
        summary = f"a worker on node {socket.gethostname()} {action}: {cause}"
        return cls(summary, "".join(traceback.format_exception(error)), _message(error), pickled)

    def exception(self) -> Exception:
        """The task's own exception if it survives the journey unchanged, and else a SchedulerError that quotes it."""
        error: Exception = SchedulerError(self.summary)
        with contextlib.suppress(Exception):
            copy = self.pickled and pickle.loads(self.pickled)
            if isinstance(copy, Exception) and _message(copy) == self.message:
                error = copy
        # Not add_note, which a frozen dataclass refuses.
        vars(error).setdefault("__notes__", []).append(f"In a worker:\n{self.traceback}")
        return error


def run_task(task: bytes) -> Any:
    """The result of a pickled function and its arguments, or a Failure. Unpickling is what imports the function."""
    try:
        function, arguments = pickle.loads(task)
        return function(*arguments)
    except BaseException as error:  # a task's sys.exit() would otherwise pass for a lost worker
        return Failure.of(error)


def result_or_raise(outcome: Any) -> Any:
    if isinstance(outcome, Failure):
        raise outcome.exception()
    return outcome


def _message(error: BaseException) -> str:
    try:
        return str(error)
    except Exception:
        return "(its message cannot be shown)"


def _package_being_imported(error: BaseException) -> str | None:
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__) if frame.f_code.co_name == "<module>"]
    return frames[-1].f_globals.get("__name__", "").partition(".")[0] if frames else None
