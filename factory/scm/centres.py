"""The nearest-centre mechanism."""

import numpy as np

from factory.draws import Draws, Floats
from factory.knobs import integer
from factory.scm.linear import in_blocks
from factory.scm.model import Mechanism


class Centres(Mechanism):
    count: int = integer(2, 64)

    def __call__(self, inputs: Floats, width: int, draws: Draws) -> Floats:
        def block(sources: Floats, size: int) -> Floats:
            centres = sources[:, draws.below(draws.n_support, self.count)].T
            nearest = (centres @ sources - 0.5 * np.square(centres).sum(axis=1, keepdims=True)).argmax(axis=0)
            return draws.weights(size, self.count).take(nearest, axis=1)

        return in_blocks(block, inputs, width, 4, draws)
