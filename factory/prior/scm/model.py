"""What all families share: the model being sampled, and the contract of a mechanism."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from factory.prior.columns import FLAT, Z_LIMIT, kernel, mean_and_deviation
from factory.prior.draws import Draws, Floats
from factory.prior.knobs import Knobs

if TYPE_CHECKING:
    from factory.prior.omega import Omega


class Mechanism(Knobs):
    """A random function from units to units: a layer of a base family, or an edge of the hybrid graph."""

    def __call__(self, inputs: Floats, width: int, draws: Draws) -> Floats:
        """Map standardised [units, rows] to [width, rows], at a cost linear in both, fitting on support rows only."""
        raise NotImplementedError


@dataclass
class Model:
    """One draw of an SCM, under way."""

    features: int
    cause_kind: str
    noise: float
    omega: "Omega"
    draws: Draws

    def settle(self, units: Floats) -> Floats:
        """Standardise units and add their exogenous noise, in place. Without it, deep graphs fade or overflow."""
        levels = np.exp(self.draws.between(-1, 1, len(units)))
        levels *= self.noise
        return add_noise(units, self.draws.n_support, levels, self.draws.normal(len(units)))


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
