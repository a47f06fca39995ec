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

Mask = NDArray[np.bool_]

MEAN, MEDIAN, CONSTANT, SAMPLE, GAUSSIAN = map(IMPUTATIONS.index, ("mean", "median", "constant", "sample", "gaussian"))
# Means and Gaussian draws would put values in a discrete or bounded column that its type rules out.
_TYPE_KEEPING = {MEAN: MEDIAN, GAUSSIAN: SAMPLE}


def imputation_knob() -> Any:
    return choice(*IMPUTATIONS[1:], default={"mean": 40, "median": 25, "constant": 10, "sample": 20, "gaussian": 5})


def complete_columns(table: Table, draws: Draws) -> Indices:
    """The columns that have no missing cells yet, in random order."""
    return draws.shuffled((table.imputation == 0).nonzero()[0])


def hide(table: Table, columns: Indices, chance: Floats, imputation: str, draws: Draws) -> None:
    """Each cell of `columns` goes missing with its `chance`, and is imputed."""
    method = IMPUTATIONS.index(imputation)
    discrete_method = _TYPE_KEEPING.get(method, method)
    methods = [method if kind == CONTINUOUS else discrete_method for kind in table.types[columns].tolist()]
    table.imputation[columns], unit = methods, draws.uniform(len(columns))
    observed, counts = np.empty((len(columns), table.n_support), np.float32), np.empty(len(columns), np.intp)
    _mask(table.x, table.missing, columns, chance, unit, observed, counts)
    if MEDIAN in methods:
        observed.sort()
    _impute(table.x, table.missing, table.imputation, columns, chance, unit, observed, counts)


@kernel
def _mask(
    x: Floats, missing: Mask, columns: Indices, chance: Floats, unit: Floats, observed: Floats, counts: Indices
) -> None:
    """Also counts the support's cells that are left, and lists them in `observed`, which infinities pad."""
    n_support = observed.shape[1]
    for place in range(len(columns)):
        values, mask, left, count = x[columns[place]], missing[columns[place]], observed[place], 0
        for row in range(len(values)):
            mask[row] = unit[place, row] < chance[place, row]
        for row in range(n_support):
            left[count] = values[row]
            count += not mask[row]
        if count == 0:  # something must be left to impute from
            mask[0], left[0], count = False, values[0], 1
        for row in range(count, n_support):
            left[row] = np.inf
        counts[place] = count


@kernel
def _impute(
    x: Floats,
    missing: Mask,
    methods: Indices,
    columns: Indices,
    chance: Floats,
    unit: Floats,
    observed: Floats,
    counts: Indices,
) -> None:
    """For a median, `observed` must be sorted. Of two middle values it takes the lower."""
    for place in range(len(columns)):
        column, left = columns[place], observed[place][: counts[place]]
        values, mask, method = x[column], missing[column], methods[column]
        mean, deviation = mean_and_deviation(left)
        fill = 0.0 if method == CONSTANT else left[(len(left) - 1) // 2] if method == MEDIAN else mean
        if method == SAMPLE or method == GAUSSIAN:  # noqa: SIM109
            for row in range(len(values)):
                if mask[row]:
                    share = np.float64(unit[place, row]) / chance[place, row]  # given the mask, a fresh uniform draw
                    if method == SAMPLE:
                        values[row] = left[int(share * len(left))]
                    else:  # Tukey's approximation of the normal quantile
                        values[row] = mean + deviation * 4.91 * (share**0.14 - (1 - share) ** 0.14)
        else:
            for row in range(len(values)):
                values[row] = np.float32(fill) if mask[row] else values[row]
