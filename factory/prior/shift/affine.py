"""The random affine move that covariate shift and regime drift share."""

import numpy as np

from factory.prior.draws import Draws, Floats, Indices
from factory.prior.table import Table


def displacement(table: Table, columns: Indices, scale: float, offset: float, draws: Draws) -> Floats:
    """a·x + b - x for each column. It stretches about the support mean by 1/scale to scale, and moves by up to
    `offset` support deviations."""
    stretch = scale ** draws.between(-1, 1, len(columns))
    x = table.x[columns]
    centred = x - np.mean(x[:, : table.n_support], axis=1, keepdims=True)
    return (stretch - 1) * centred + draws.between(-offset, offset, len(columns)) * table.deviation(columns)
