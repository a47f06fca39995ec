"""Times contenders in turns, so that a slow spell of the machine falls on all of them alike."""

import time
from collections.abc import Callable, Mapping, Sequence
from statistics import median
from typing import NamedTuple

import click

Contender = Callable[[int], float]  # given the number of a turn, does its work and returns the seconds taken


class Spread(NamedTuple):
    """The median of one figure over the turns, and its range. It formats as `3.5 (3.2–3.9)`."""

    median: float
    low: float
    high: float

    @classmethod
    def of(cls, values: Sequence[float]) -> "Spread":
        return cls(median(values), min(values), max(values))

    def __format__(self, spec: str) -> str:
        spec = spec or ".2f"
        return f"{self.median:{spec}} ({self.low:{spec}}–{self.high:{spec}})"


class Timings(dict[str, list[float]]):
    """Each contender's seconds, turn by turn."""

    def seconds(self, name: str) -> Spread:
        return Spread.of(self[name])

    def speedup(self, name: str, over: str) -> Spread:
        """How many times as fast `name` was as `over`. Each ratio is taken within one turn."""
        return Spread.of([theirs / ours for ours, theirs in zip(self[name], self[over], strict=True)])


def in_turns(contenders: Mapping[str, Contender], turns: int = 5) -> Timings:
    """Run each contender once per turn. The order reverses every turn, so that none always follows another.

    Args:
        contenders: By name. Warm them up first, unless their start is what is measured.
        turns: How many times each runs.
    """
    timings = Timings({name: [] for name in contenders})
    for turn in range(turns):
        for name in reversed(timings) if turn % 2 else timings:
            timings[name].append(contenders[name](turn))
    return timings


def timed(work: Callable[[], object], clock: Callable[[], float] = time.perf_counter) -> Contender:
    """A contender that does the same work in every turn, and is timed from its start to its end.

    Args:
        work: What to time.
        clock: Wall time by default. On a busy machine, `time.process_time` is steadier for work in this process.
    """

    def contender(turn: int) -> float:
        start = clock()
        work()
        return clock() - start

    return contender


def print_header(*titles: str) -> None:
    """Start a Markdown table."""
    click.echo()
    print_row(*titles)
    click.echo("|" + "---|" * len(titles))


def print_row(*cells: str) -> None:
    click.echo(f"| {' | '.join(cells)} |")
