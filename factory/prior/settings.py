"""What the prior reads of a recipe."""

import math
from typing import Annotated, Any, Literal

from pydantic import Field, StrictBool

from factory.prior.fields import Section, Share
from factory.prior.registry import Parts, load_parts
from factory.prior.shapes import ShapeRanges


class Quality(Section):
    tries: Annotated[int, Field(ge=1, le=100)] = 3  # draws with one ω
    rounds: Annotated[int, Field(ge=1, le=50)] = 20  # draws of ω
    min_active: Share = 0.5  # of the features, not flat in the support
    # Of the support, in one class or at one target value.
    max_majority: Annotated[float, Field(ge=0.5, le=1)] = 0.97
    # Of any feature or target value. The upper bound is the largest float16.
    max_magnitude: Annotated[int, Field(ge=256, le=65_504)] = 10_000
    refill: StrictBool = True  # replace a flat feature with noise
    calibrate: StrictBool = False  # fit and filter on extra rows too, as many as the query has, which are then dropped
    reject_unlearnable: StrictBool = False  # a task on which a small forest does not beat the mean
    reject_trivial: StrictBool = False  # one on which its error is at most `trivial_error` times the mean's
    trivial_error: Share = 0.05


class Curriculum(Section):
    """The ranges at episode 0, from which the recipe's own are reached at episode `horizon`."""

    schedule: Literal["linear", "cosine", "step"]
    horizon: Annotated[int, Field(ge=1)]
    realism: Any
    shift: Any

    def progress(self, index: int) -> float:
        """α of eq. 13."""
        done = min(index / self.horizon, 1.0)
        if self.schedule == "cosine":
            return (1 - math.cos(math.pi * done)) / 2
        return min(int(3 * done) / 2, 1.0) if self.schedule == "step" else done


class Settings(Section):
    """A section is None if the generator does not read it. The keys of those typed Any follow from the parts."""

    name: Annotated[str, Field(pattern=r"^\w[\w .()+-]*$", max_length=80)]
    description: str = ""
    generator: str = "oprior"
    plugins: tuple[str, ...] = ()
    shape: ShapeRanges = ShapeRanges()
    scm: Any = None
    target: Any = None
    quality: Quality | None = None
    realism: Any = None
    shift: Any = None
    curriculum: Curriculum | None = None

    @property
    def parts(self) -> Parts:
        return load_parts(self.plugins)
