"""The contract of a node function."""

from typing import ClassVar

import numpy as np

from factory.prior.draws import Draws, Floats
from factory.prior.graph.sampler import Sampler
from factory.prior.scm.model import Mechanism


class NodeFunction(Mechanism):
    """A mechanism whose settings are drawn anew for each use, correlated with its other uses in the same graph."""

    fitted: ClassVar[bool] = True  # whether drawing it reads support rows

    def apply(self, x: Floats, width: int, sampler: Sampler) -> Floats:
        """Draw one function, and map [units, rows] to a new array of [width, rows]."""
        raise NotImplementedError

    def __call__(self, inputs: Floats, width: int, draws: Draws) -> Floats:
        with np.errstate(all="ignore"):
            return self.apply(np.ascontiguousarray(inputs), width, Sampler(draws, self.part))
