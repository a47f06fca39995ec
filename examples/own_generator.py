"""Your own generator. Build with it: factory build --recipe examples/own_generator.toml --n 1000"""

import numpy as np


def make(shape, rng):
    """A random two-layer network, with a few missing cells."""
    x = rng.standard_normal((shape.rows, shape.features))
    hidden = np.tanh(x @ rng.standard_normal((shape.features, 8)))
    outputs = hidden @ rng.standard_normal((8, max(shape.n_classes, 1)))
    x[rng.random(x.shape) < 0.02] = np.nan
    return x, outputs.argmax(axis=1) if shape.n_classes else outputs[:, 0]
