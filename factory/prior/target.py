"""Turns the score into classes at support quantiles."""

import math
from dataclasses import dataclass
from itertools import accumulate
from statistics import NormalDist

import numpy as np

from factory.prior.columns import bucket, sorted_support
from factory.prior.draws import Draws, Floats, unit_draw
from factory.prior.knobs import Knobs, fraction, switch, uniform
from factory.prior.table import Table

MIN_CLASS_SHARE = 0.1  # of an equal share: the least that a class gets, however uneven the draw
_NORMAL = NormalDist()


@dataclass
class Classes:
    """A classification task's part of ω."""

    shares: list[float]  # of the support, from the lowest scores up
    permuted: bool

    def ranks(self, score: Floats, n_support: int, n_calibration: int = 0) -> Floats:
        """Each row's class, counted up the score. Every class gets support rows, so a query's is never unseen.

        The first `n_calibration` of the `n_support` rows will be dropped, so they do not count.
        """
        stored = n_support - n_calibration
        *totals, whole = accumulate(self.shares)
        scale, ordered = (stored - len(self.shares)) / whole, sorted_support(score[n_calibration:], stored)
        ends = [round(total * scale) + rank for rank, total in enumerate(totals, 1)]
        edges = [(ordered.item(end - 1) + ordered.item(end)) / 2 for end in ends]
        return bucket(score[None], np.array([edges], np.float32))[0]

    def label(self, table: Table, draws: Draws) -> None:
        table.y, table.n_classes = self.ranks(table.y, table.n_support, draws.n_calibration), len(self.shares)
        if self.permuted:
            table.y = draws.permutation(table.n_classes).astype(np.float32).take(table.y.astype(np.intp))


class Target(Knobs):
    name = "target"

    # The chance of two classes, if the range allows; other counts are equally likely.
    binary: float = fraction(default=0.5)
    equal_counts: bool = switch(default=False)  # every count is equally likely, whatever `binary` says
    imbalance: float = uniform(0, 3, default=(0, 1))  # the deviation of the classes' log sizes
    permute: float = fraction(default=1)  # the chance that labels do not follow the score's order

    def classes(self, allowed: tuple[int, int], key: int) -> Classes:
        count = self._count(allowed, unit_draw(b"classes/count", key))
        units = [max(unit_draw(b"classes/size%d" % rank, key), 1e-9) for rank in range(count)]
        sizes = [math.exp(self.imbalance * _NORMAL.inv_cdf(unit)) for unit in units]
        scale = (1 - MIN_CLASS_SHARE) / sum(sizes)
        shares = [round(1e6 * (MIN_CLASS_SHARE / count + scale * size)) / 1e6 for size in sizes]
        return Classes(shares, unit_draw(b"classes/permuted", key) < self.permute)

    def _count(self, allowed: tuple[int, int], unit: float) -> int:
        low, high = allowed
        if low == 2 and not self.equal_counts:
            if high == 2 or unit < self.binary:
                return 2
            low, unit = 3, (unit - self.binary) / (1 - self.binary)
        return low + int(unit * (high - low + 1))


def labels_to_score(labels: Floats, draws: Draws) -> Floats:
    """A score that keeps the classes apart, with no ties inside one."""
    return labels + draws.uniform(1)[0]


def score_to_labels(score: Floats, support_labels: Floats, n_classes: int) -> Floats:
    """Cut a score into classes of about the sizes that they had in the support."""
    sizes = np.bincount(support_labels.astype(np.intp), minlength=n_classes)
    return Classes(sizes.tolist(), permuted=False).ranks(score, len(support_labels))
