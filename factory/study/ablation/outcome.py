"""What one run of an ablation yields."""

from pathlib import Path
from typing import NamedTuple

from factory.study.scoring.metrics import Scores

CURVE_SHARES = 0.25, 0.5, 0.75, 1.0  # of a run's steps
CURVE_STRIDE = 3  # a curve is scored on every third cut, so that it costs no more than the final score


class CurvePoint(NamedTuple):
    """The learner in the middle of its run. Its rate has not decayed, as that of a shorter run would have."""

    step: int
    scores: dict[str, Scores]  # by table


class Outcome(NamedTuple):
    """One arm at one seed."""

    label: str
    seed: int
    release: str
    checkpoint: Path
    runtime: dict[str, str]  # the kind of device, and the precision
    scores: dict[str, dict[str, Scores]]  # by condition and table
    curve: list[CurvePoint]  # one point per share of `CURVE_SHARES`, or none
    seconds: float = 0


def curve_steps(steps: int) -> list[int]:
    return [max(1, int(steps * share)) for share in CURVE_SHARES]
