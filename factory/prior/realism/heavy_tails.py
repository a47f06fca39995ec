"""Heavy tails, by monotone maps of standard scores: a column keeps its order, and so its signal."""

import numpy as np

from factory.prior.columns import expm1, softplus
from factory.prior.draws import Draws, Floats, Indices
from factory.prior.knobs import choice, fraction, uniform
from factory.prior.registry import register
from factory.prior.table import Module, Table


def student(z: Floats, freedom: float) -> Floats:
    """Student's t quantile at Φ(z), by Gaver and Kafadar's approximation."""
    return np.copysign(np.sqrt(freedom * expm1(z * z * ((freedom - 1.5) / (freedom - 1) ** 2))), z)


def pareto(z: Floats, index: float) -> Floats:
    """The Pareto quantile at Φ(z), with Page's logistic approximation of Φ."""
    return np.exp(softplus(z * (1.5976 + 0.070566 * z * z)) / index)  # type: ignore[arg-type]


@register
class HeavyTails(Module):
    name = "heavy_tails"
    position = 120
    p = 0.3

    share: float = fraction(default=(0.05, 0.3))
    tail: str = choice("student", "pareto", default={"student": 4, "pareto": 6})
    index: float = uniform(2, 20, default=(3, 6))  # degrees of freedom, or Pareto's α: lower is heavier

    def apply(self, table: Table, draws: Draws) -> Indices:
        columns = table.pick(self.share, draws)
        table.x[columns] = (student if self.tail == "student" else pareto)(table.z(columns), self.index)
        return columns
