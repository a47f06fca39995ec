"""Hides cells, and fills them from the observed support."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from factory.prior.columns import mean_and_deviation
from factory.prior.draws import Draws, Floats, Indices
from factory.prior.kernels import kernel
from factory.prior.knobs import choice
from factory.prior.table import CONTINUOUS, Table
from manifests.episode import IMPUTATIONS

MEAN, MEDIAN, CONSTANT, SAMPLE, GAUSSIAN = map(IMPUTATIONS.index, ("mean", "median", "constant", "sample", "gaussian"))
# Means and Gaussian draws would put values in a discrete or bounded column that its type rules out.
_TYPE_KEEPING = {MEAN: MEDIAN, GAUSSIAN: SAMPLE}


def imputation_knob() -> Any:
    return choice(*IMPUTATIONS[1:], default={"mean": 40, "median": 25, "constant": 10, "sample": 20, "gaussian": 5})


def complete_columns(table: Table, draws: Draws) -> Indices:
    """The columns that have no missing cells yet, in random order."""
    return draws.rng.permutation((table.imputation == 0).nonzero()[0])


def hide(table: Table, columns: Indices, chance: Floats, imputation: str, draws: Draws) -> None:
    """Each cell of `columns` goes missing with its `chance`, and is imputed."""
    method = IMPUTATIONS.index(imputation)
    methods = np.where(table.types[columns] == CONTINUOUS, method, _TYPE_KEEPING.get(method, method))
    _hide(table.x, table.missing, table.n_support, columns, methods, chance, draws.uniform(len(columns)))
    table.imputation[columns] = methods


@kernel
def _hide(
    x: Floats,
    missing: NDArray[np.bool_],
    n_support: int,
    columns: Indices,
    methods: Indices,
    chance: Floats,
    unit: Floats,
) -> None:
    observed = np.empty(n_support, np.float32)
    for position, column in enumerate(columns):
        values, mask, draw, limit = x[column], missing[column], unit[position], chance[position]
        for row in range(len(values)):
            mask[row] = draw[row] < limit[row]
        if mask[:n_support].all():
            mask[0] = False  # something must be left to impute from
        count = 0
        for row in range(n_support):
            observed[count] = values[row]
            count += not mask[row]
        _impute(values, mask, observed[:count], methods[position], draw, limit)


@kernel
def _impute(
    values: Floats, mask: NDArray[np.bool_], observed: Floats, method: int, draw: Floats, limit: Floats
) -> None:
    mean, deviation = mean_and_deviation(observed)
    fill = 0.0 if method == CONSTANT else _lower_median(observed) if method == MEDIAN else mean
    for row in range(len(values)):
        if mask[row]:
            unit = np.float64(draw[row]) / limit[row]  # given that the cell is missing, this is a fresh uniform draw
            if method == SAMPLE:
                fill = observed[int(unit * len(observed))]
            elif method == GAUSSIAN:  # Tukey's approximation of the normal quantile
                fill = mean + deviation * 4.91 * (unit**0.14 - (1 - unit) ** 0.14)
            values[row] = fill


@kernel
def _lower_median(values: Floats) -> float:
    middle = (len(values) - 1) // 2
    return np.partition(values, middle)[middle]
