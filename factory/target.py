"""Turns the score into classes at support quantiles."""

import numpy as np

from factory.columns import bucket
from factory.draws import Draws
from factory.knobs import Knobs, fraction, uniform
from factory.table import Table

MIN_CLASS_SHARE = 0.1  # of an equal share: the least that a class gets, however uneven the draw


class Target(Knobs):
    binary: float = fraction()  # the chance of two classes, if the range allows; other counts are equally likely
    imbalance: float = uniform(0, 3)  # the deviation of the classes' log sizes
    permute: float = fraction()  # the chance that labels do not follow the score's order

    def class_count(self, allowed: tuple[int, int], unit: float) -> int:
        """The number of classes on which a draw from [0, 1) falls."""
        low, high = allowed
        if low == 2:
            if high == 2 or unit < self.binary:
                return 2
            low, unit = 3, (unit - self.binary) / (1 - self.binary)
        return low + int(unit * (high - low + 1))

    def label(self, table: Table, n_classes: int, draws: Draws) -> None:
        """Every class gets support rows, so no query row can be of an unseen class."""
        n = table.n_support
        least = max(1, int(MIN_CLASS_SHARE * n / n_classes))
        sizes = np.exp(self.imbalance * draws.rng.standard_normal(n_classes)).cumsum()
        ends = (sizes[:-1] * ((n - least * n_classes) / sizes[-1])).round().astype(np.intp)
        ends += least * np.arange(1, n_classes)
        ordered = np.sort(table.y[:n])
        ranks = bucket(table.y[None], (ordered[ends - 1] + ordered[ends])[None] / 2)[0]
        if draws.rng.random() < self.permute:
            ranks = draws.rng.permutation(n_classes).astype(np.float32).take(ranks.astype(np.intp))
        table.y, table.n_classes = ranks, n_classes
