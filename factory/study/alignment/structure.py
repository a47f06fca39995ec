"""What a table looks like once its schema is forgotten: its values and its correlations."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from factory.study.sampling import at_most

# Larger tables are sampled down to these sizes.
MAX_ROWS = 10_000
MAX_COLUMNS = 500
MAX_VALUES = 20_000


class Structure(NamedTuple):
    values: NDArray[np.float32]  # observed cells, each standardised within its column
    spectrum: NDArray[np.float64]  # eigenvalues of the correlation matrix as shares of their sum, largest first
    correlations: NDArray[np.float32]  # one for each pair of columns


def structure_of(x: NDArray[np.float32], rng: np.random.Generator) -> Structure:
    """`x` is [rows, features] with NaN where missing. Columns that do not vary are left out."""
    x = at_most(at_most(x, MAX_ROWS, rng).T, MAX_COLUMNS, rng).T
    cells = x[:, np.fmax.reduce(x) > np.fmin.reduce(x)].astype(np.float64)
    observed = ~np.isnan(cells)
    count = observed.sum(axis=0)
    centred = np.where(observed, cells - np.nansum(cells, axis=0) / count, 0)  # a missing cell stands at the mean
    unit = centred / np.linalg.norm(centred, axis=0)
    correlation = unit.T @ unit
    return Structure(
        values=at_most((unit * np.sqrt(count))[observed], MAX_VALUES, rng).astype(np.float32),
        spectrum=np.linalg.eigvalsh(correlation)[::-1].clip(0) / len(correlation),
        correlations=at_most(correlation[np.triu_indices_from(correlation, k=1)], MAX_VALUES, rng).astype(np.float32),
    )
