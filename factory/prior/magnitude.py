"""Keeps every value within a limit, so that no episode overflows in a mixed-precision step."""

import math

import numpy as np

from factory.prior.draws import Floats
from factory.prior.table import CONTINUOUS, Table


def limit_magnitude(table: Table, limit: int) -> None:
    """Bring the features and a regression target within ±`limit`, in place. Most tables are there already."""
    if max(table.x.item(table.x.argmax()), -table.x.item(table.x.argmin())) > limit:  # quicker than max and min
        for column in np.flatnonzero(np.abs(table.x).max(axis=1) > limit):
            shrink = _halved if table.types[column] == CONTINUOUS else _ranked
            table.x[column] = shrink(table.x[column], table.n_support, limit).clip(-limit, limit)
    if not table.n_classes and np.abs(table.y).max() > limit:
        table.y = _halved(table.y, table.n_support, limit).clip(-limit, limit)


def _halved(values: Floats, n_support: int, limit: int) -> Floats:
    """Halved as often as the support needs. That is exact, so ties, zeros and imputed means stay what they were."""
    excess = float(np.abs(values[:n_support]).max()) / limit
    return np.ldexp(values, -math.ceil(math.log2(excess))) if excess > 1 else values


def _ranked(codes: Floats, n_support: int, limit: int) -> Floats:
    """Whole numbers cannot be halved, so those of a support past the limit become their ranks among its levels."""
    levels = np.unique(codes[:n_support])
    return levels.searchsorted(codes).astype(np.float32) if np.abs(levels).max() > limit else codes
