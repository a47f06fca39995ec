"""Shows progress on standard error: a bar on a terminal, and plain lines anywhere else."""

import contextlib
import sys
import time
from collections.abc import Iterator

from factory.build.driver import Progress
from factory.words import duration

LINE_SECONDS = 5.0


class _Pace:
    """Rate and time left, counted from a stage's first result so that starting the workers does not skew them."""

    def __init__(self) -> None:
        self._first: dict[str, tuple[float, int]] = {}

    def describe(self, stage: str, done: int, total: int) -> str:
        text, now = f"{done:,}/{total:,} episodes", time.monotonic()
        since, done_then = self._first.setdefault(stage, (now, done)) if done else (now, 0)
        if now - since < 0.5 or done == done_then:
            return text
        rate = (done - done_then) / (now - since)
        return f"{text}, {rate:,.{0 if rate >= 10 else 1}f}/s, {duration((total - done) / rate)} left"


@contextlib.contextmanager
def show_progress() -> Iterator[Progress]:
    with _bar() if sys.stderr.isatty() else contextlib.nullcontext(_lines()) as progress:
        yield progress


def _lines() -> Progress:
    pace, printed_at = _Pace(), time.monotonic()

    def update(stage: str, done: int, total: int) -> None:
        nonlocal printed_at
        text = pace.describe(stage, done, total)
        if not done or done == total or time.monotonic() - printed_at >= LINE_SECONDS:
            print(f"{stage}: {text}", file=sys.stderr, flush=True)
            printed_at = time.monotonic()

    return update


@contextlib.contextmanager
def _bar() -> Iterator[Progress]:
    from rich import progress
    from rich.console import Console

    columns = progress.SpinnerColumn(), "{task.description}", progress.BarColumn(), "{task.fields[pace]}"
    with progress.Progress(*columns, console=Console(stderr=True), transient=True, refresh_per_second=4) as bar:
        pace, task = _Pace(), bar.add_task("Starting", total=None, pace="")
        yield lambda stage, done, total: bar.update(
            task, description=stage, completed=done, total=total, pace=pace.describe(stage, done, total)
        )
