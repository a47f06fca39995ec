"""Missing cells: each column has its own rate, and is MCAR, MAR (eq. 5) or MNAR (eq. 6)."""

import math

import numpy as np

from factory.prior.columns import skewness
from factory.prior.draws import Draws, Floats, Indices
from factory.prior.kernels import summing_kernel
from factory.prior.knobs import fraction, mixture, uniform
from factory.prior.realism.imputation import complete_columns, hide, imputation_knob
from factory.prior.registry import register
from factory.prior.table import Module, Table

MAX_RATE = 0.95  # some of the support must be left to impute from


@register
class Missingness(Module):
    name = "missingness"
    stage = "target"
    position = 1000  # last, so that the mask describes the stored values
    p = 0.35

    share: float = fraction(default=(0.1, 0.45))
    rate: float = uniform(0.001, 0.9, default=(0.01, 0.15))  # of the support cells in those columns, on average
    spread: float = uniform(0, 3, default=(0.1, 0.4))  # each column's log rate is within this of their centre
    mechanisms: dict[str, float] = mixture("mcar", "mar", "mnar", default={"mcar": 55, "mar": 30, "mnar": 15})
    slope: float = uniform(0, 4, default=(0.75, 1.5))  # β
    imputation: str = imputation_knob()

    def apply(self, table: Table, draws: Draws) -> Indices:
        columns = complete_columns(table, draws)[: table.count(self.share)]
        mechanisms = [draws.choose(self.mechanisms) for _ in range(len(columns))]
        signal = np.zeros((len(columns), table.rows), np.float32)  # MCAR: P(M_j) = π_j = σ(b_j)
        if (mar := _places("mar", mechanisms)).size and table.width > 1:
            signal[mar] = self._mar(table, columns[mar], draws)
        if (mnar := _places("mnar", mechanisms)).size:
            signal[mnar] = self._mnar(table, columns[mnar])
        chance = calibrated_sigmoid(signal, self._rates(len(columns), draws), table.n_support)
        hide(table, columns, chance, self.imputation, draws)
        return columns

    def _mar(self, table: Table, columns: Indices, draws: Draws) -> Floats:
        """Eq. 5: P(M_j) = σ(β·z_k + b_j), where the driver k is another column."""
        drivers = (columns + 1 + draws.below(table.width - 1, len(columns))) % table.width
        return self.slope * table.z(drivers)

    def _mnar(self, table: Table, columns: Indices) -> Floats:
        """Eq. 6: P(M_j) = σ(β·s_j·z_j + b_j), where s_j is the sign of the support's skew."""
        z = table.z(columns)
        return np.copysign(np.float32(self.slope), skewness(z, table.n_support)) * z

    def _rates(self, count: int, draws: Draws) -> Floats:
        """π_j: log-uniform, with the mean `rate`."""
        centre = self.rate * (self.spread / math.sinh(self.spread) if self.spread else 1)
        return np.minimum(centre * np.exp(draws.between(-self.spread, self.spread, count)), MAX_RATE)


def _places(wanted: str, mechanisms: list[str]) -> Indices:
    return np.array([place for place, mechanism in enumerate(mechanisms) if mechanism == wanted], np.intp)


def calibrated_sigmoid(signal: Floats, rates: Floats, n_support: int) -> Floats:
    """σ(signal + b), with each column's b such that the support's mean is its rate. `rates` is [columns, 1]."""
    return _solve_intercepts(np.exp(-signal), rates, n_support)


@summing_kernel
def _solve_intercepts(odds_against: Floats, rates: Floats, n_support: int) -> Floats:
    """By Newton's method, on σ(signal + b) = 1 / (1 + exp(-b)·exp(-signal))."""
    out = np.empty(odds_against.shape, np.float32)
    one = np.float32(1)
    for column in range(len(out)):
        odds, chance, rate = odds_against[column], out[column], rates[column, 0]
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
