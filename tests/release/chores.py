"""Tasks for the schedulers' tests, kept where workers can import them."""

import importlib
import os
import signal
import sys
import threading
from pathlib import Path
from unittest import mock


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


class HoldsALock(Exception):
    def __init__(self, message):
        super().__init__(message)
        self.lock = threading.Lock()


class NeedsTwoArguments(Exception):
    def __init__(self, first, second):
        super().__init__(f"{first} {second}")


class RewordsItself(Exception):
    def __init__(self, noun):
        super().__init__(f"the {noun}")


class ReopensAFile(Exception):
    def __reduce__(self):
        return open, ("/no/such/file",)


def raise_awkwardly(name):
    class Local(Exception):
        pass

    raise {
        "HoldsALock": HoldsALock("the\ncause"),
        "NeedsTwoArguments": NeedsTwoArguments("the", "cause"),
        "RewordsItself": RewordsItself("cause"),
        "ReopensAFile": ReopensAFile("the cause"),
        "Local": Local("the cause"),
        "SystemExit": SystemExit("the cause"),
        "ImportError": ImportError("the cause"),
    }[name]


def write_broken_package(folder, name):
    """A package that fails as XGBoost does without OpenMP: with its own exception, which pickle cannot then find."""
    (folder / name).mkdir()
    (folder / name / "__init__.py").write_text("from . import core")
    (folder / name / "core.py").write_text(
        "class XGBoostError(ValueError): pass\n"
        "raise XGBoostError('\\nThe library could not be loaded.\\n  Run `brew install libomp`.\\n')"
    )


def import_package(folder):
    with mock.patch.object(sys, "path", [str(folder.parent), *sys.path]):
        importlib.import_module(folder.name)
