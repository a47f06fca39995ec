"""The rule that tells class labels from quantities."""

import numpy as np
from numpy.typing import NDArray

from factory.errors import FactoryError
from factory.study.tables.numbers import FEW_VALUES

MAX_CLASSES = 256
TARGET_KINDS = ("classes", "quantity")


def are_classes(values: NDArray[np.float64], kind: str | None, *, kind_is_shared: bool) -> bool:
    """Whether a numeric target names classes.

    Args:
        values: Its distinct values, sorted.
        kind: What the user says that it is, if anything.
        kind_is_shared: Whether that was said of several tables at once. It then leaves the plain cases alone.
    """
    if len(values) > MAX_CLASSES:
        return False
    if kind and not kind_is_shared:
        return kind == "classes"
    if len(values) == 2:
        return True
    unbroken = (np.diff(values) == 1).all()
    numbered, few = unbroken and values[0] in (-1, 0, 1), len(values) <= FEW_VALUES
    if (values != np.rint(values)).any() or not (numbered or few):
        return False
    if kind:
        return kind == "classes"
    if numbered and few:
        return True
    if few and unbroken and len(values) >= 5:  # a scale, such as marks from 3 to 8
        return False
    raise FactoryError(
        f"the target's {len(values)} whole numbers from {values[0]:g} to {values[-1]:g} could be classes or a "
        "quantity: add --target-kind classes or --target-kind quantity"
    )
