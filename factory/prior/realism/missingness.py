"""Missing cells: MCAR, MAR (eq. 5) or MNAR (eq. 6) for each column, then imputation from the observed support."""

import numpy as np
from numpy.typing import NDArray

from factory.prior.columns import mean_and_deviation, skewness
from factory.prior.draws import Draws, Floats, Indices
from factory.prior.kernels import kernel, summing_kernel
from factory.prior.knobs import choice, fraction, mixture, uniform
from factory.prior.registry import register
from factory.prior.table import CONTINUOUS, Module, Table
from manifests.episode import IMPUTATIONS

MEAN, MEDIAN, CONSTANT, SAMPLE, GAUSSIAN = map(IMPUTATIONS.index, ("mean", "median", "constant", "sample", "gaussian"))
# Means and Gaussian draws would put values in a discrete or bounded column that its type rules out.
_TYPE_KEEPING = {MEAN: MEDIAN, GAUSSIAN: SAMPLE}


@register
class Missingness(Module):
    name = "missingness"
    stage = "target"
    position = 1000  # last, so that the mask describes the stored values
    p = 0.35

    share: float = fraction(default=(0.1, 0.45))
    rate: float = uniform(0.001, 0.9, default=(0.01, 0.15))  # of the support cells in each of those columns
    mechanisms: dict[str, float] = mixture("mcar", "mar", "mnar", default={"mcar": 55, "mar": 30, "mnar": 15})
    slope: float = uniform(0, 4, default=(0.75, 1.5))  # β
    imputation: str = choice(
        *IMPUTATIONS[1:], default={"mean": 40, "median": 25, "constant": 10, "sample": 20, "gaussian": 5}
    )

    def apply(self, table: Table, draws: Draws) -> Indices:
        columns = draws.rng.permutation(table.width)[: table.count(self.share)]
        columns = columns[table.imputation[columns] == 0]  # the others have missing cells already
        chance = self._chance(table, columns, draws)
        method = IMPUTATIONS.index(self.imputation)
        methods = np.where(table.types[columns] == CONTINUOUS, method, _TYPE_KEEPING.get(method, method))
        _blank(table.x, table.missing, table.n_support, columns, methods, chance, draws.uniform(len(columns)))
        table.imputation[columns] = methods
        return columns

    def _chance(self, table: Table, columns: Indices, draws: Draws) -> Floats:
        mechanisms = np.array([draws.choose(self.mechanisms) for _ in columns], "U4")
        mar, mnar = (mechanisms == "mar") & (table.width > 1), mechanisms == "mnar"
        drivers = (columns + 1 + draws.below(table.width - 1, len(columns))) % table.width
        z = table.z(np.where(mar, drivers, columns))
        beta = np.zeros((len(columns), 1), np.float32)  # MCAR: σ(b)
        beta[mar] = self.slope  # eq. 5: σ(β·z + b), where z is another column
        beta[mnar] = np.copysign(self.slope, skewness(z, table.n_support)[mnar])  # eq. 6: σ(β·s·z + b), z its own
        return _calibrate(np.exp(-beta * z), table.n_support, self.rate)


@summing_kernel
def _calibrate(odds_against: Floats, n_support: int, rate: float) -> Floats:
    """σ(βz + b) from exp(-βz), with each column's b solved by Newton's method so that the support's mean is `rate`."""
    out = np.empty(odds_against.shape, np.float32)
    one = np.float32(1)
    for column in range(len(out)):
        odds, chance = odds_against[column], out[column]
        factor = np.float32((1 - rate) / rate)  # exp(-b)
        for _ in range(30):
            total = gradient = np.float32(0)
            for row in range(n_support):
                p = one / (one + factor * odds[row])
                total += p
                gradient += p * (one - p)
            excess = total - rate * n_support
            if abs(excess) < 1e-3 * rate * n_support:
                break
            factor *= np.float32(np.exp(min(max(float(excess / (gradient + 1e-9)), -2.0), 2.0)))
        for row in range(len(odds)):
            chance[row] = one / (one + factor * odds[row])
    return out


@kernel
def _blank(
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
