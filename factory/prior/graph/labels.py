"""Turns a categorical target into classes, and splits the fitted rows so that the support holds every class."""

import numpy as np

from factory.prior.draws import Draws, Floats, Indices
from factory.prior.quality import RejectedError


def class_labels(codes: Indices, levels: int, fewest: int, draws: Draws) -> tuple[Floats, int]:
    """Labels in random order for the levels that a fitted row has, and their number."""
    counts = np.bincount(codes[: draws.n_support], minlength=levels)
    seen = counts.nonzero()[0]
    if len(seen) < fewest:
        raise RejectedError("collapsed_class")
    labels = np.empty(levels, np.float32)
    labels[seen] = draws.rng.permutation(len(seen))
    # A query row cannot reject its task, so one of an unseen level joins the largest class.
    labels[counts == 0] = labels[counts.argmax()]
    return labels.take(codes), len(seen)


def split_classes(labels: Floats, n_classes: int, shuffles: int, draws: Draws) -> Indices | None:
    """An order of the fitted rows that puts each class among the calibration rows and among the support's.

    Returns None if they are in such an order already. Rejects the draw if `shuffles` random orders all fail.
    """
    fitted, n_calibration = labels[: draws.n_support].astype(np.intp), draws.n_calibration
    counts = np.bincount(fitted)
    least = int(n_calibration >= n_classes)  # too few calibration rows to hold every class are not asked to
    order, held_out = None, fitted[:n_calibration]
    for _ in range(shuffles + 1 if counts.min() > least else 0):
        held_counts = np.bincount(held_out, minlength=n_classes)
        if held_counts.min() >= least and (held_counts < counts).all():
            return order
        order = draws.rng.permutation(len(fitted))
        held_out = fitted[order[:n_calibration]]
    raise RejectedError("rare_class")
