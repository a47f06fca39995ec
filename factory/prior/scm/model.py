"""What all families share: the model being sampled, and the contracts of a family and of a mechanism."""

from collections.abc import Callable
from typing import Any, ClassVar, TypeVar

import numpy as np

from factory.prior import guards
from factory.prior.columns import FLAT, Z_LIMIT, mean_and_deviation
from factory.prior.draws import Draws, Floats
from factory.prior.kernels import kernel
from factory.prior.knobs import Knobs
from factory.prior.omega import Omega
from factory.prior.registry import is_built_in
from factory.prior.table import Table

K = TypeVar("K", bound=Knobs)


class Mechanism(Knobs):
    """A random function from units to units: a layer of a base family, or an edge of the hybrid graph."""

    part: ClassVar[Any]  # as `Model.part`, for a mechanism that draws on other registered classes

    def __call__(self, inputs: Floats, width: int, draws: Draws) -> Floats:
        """Map standardised [units, rows] to [width, rows], at a cost linear in both, fitting on support rows only."""
        raise NotImplementedError


class Model:
    """One draw of an SCM, under way. A family is given this.

    Attributes:
        features: The columns that the table must have.
        n_classes: The classes of the task, or 0 for regression.
        classes: How the score will be cut into those classes.
        cause_kind: The law of the root causes.
        noise: The exogenous noise of each unit, relative to its signal.
        draws: All of the family's randomness.
    """

    def __init__(self, features: int, cause_kind: str, noise: float, omega: Omega, draws: Draws) -> None:
        self.features, self.cause_kind, self.noise, self.draws = features, cause_kind, noise, draws
        self.omega, self.classes = omega, omega.classes
        self.n_classes = len(omega.classes.shares) if omega.classes else 0

    def part(self, kind: type[K]) -> K:
        """This task's values for the knobs of a registered class. They are recorded in ω."""
        return self.omega.part(kind)

    def mechanism(self, name: str) -> Callable[[Floats, int, Draws], Floats]:
        """A registered mechanism, with this task's values for its knobs."""
        mechanism = self.part(self.omega.settings.parts.of(Mechanism)[name])
        vars(mechanism)["part"] = self.omega.part
        if is_built_in(type(mechanism)):
            return mechanism

        def checked(inputs: Floats, width: int, draws: Draws) -> Floats:
            with guards.guarded(guards.name_of(mechanism)):
                return guards.checked_array(mechanism(inputs.copy(), width, draws), "its output", (width, draws.rows))

        return checked

    def add_noise(self, units: Floats) -> Floats:
        """Standardise units and add their exogenous noise, in place. Without it, deep graphs fade or overflow."""
        levels = np.exp(self.draws.between(-1, 1, len(units)))
        levels *= self.noise
        return add_noise(units, self.draws.n_support, levels, self.draws.normal(len(units)))


class Family(Knobs):
    """A way to draw a task's features and its score or target. `scm.family` weighs the families."""

    score_is_cause: ClassVar[bool] = False  # if so, the score gets no noise

    def sample(self, model: Model) -> Table:
        """A table of `model.features` columns and `model.draws.rows` rows, fitted on support rows only."""
        raise NotImplementedError


@kernel
def add_noise(units: Floats, n_support: int, levels: Floats, noise: Floats) -> Floats:
    """Give each unit noise of `levels` times its support deviation, and a variance near 1, in place."""
    for unit in range(len(units)):
        values, draws, level = units[unit], noise[unit], levels[unit, 0]
        mean, deviation = mean_and_deviation(values[:n_support])
        shrink = 1 / np.sqrt(1 + level * level)
        centre = np.float32(mean)
        signal, spread = (shrink / deviation, shrink * level) if deviation > FLAT else (0.0, 1.0)
        signal, spread = np.float32(signal), np.float32(spread)
        for row in range(len(values)):
            values[row] = min(max((values[row] - centre) * signal, -Z_LIMIT), Z_LIMIT) + spread * draws[row]
    return units
