"""The one record that flows from the generator, through a shard, to the loader."""

import json
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

COLUMN_TYPES = ("continuous", "bounded", "count", "ordinal", "nominal")
IMPUTATIONS = ("none", "mean", "median", "constant", "sample", "gaussian")


@dataclass(frozen=True, eq=False)
class Episode:
    """One in-context task: the first `n_support` rows are labelled context, the rest are queries."""

    index: int
    x: NDArray[np.float32]  # [rows, features], imputed and finite
    y: NDArray[Any]  # [rows]: int64 in 0..n_classes-1, or float32 where n_classes == 0
    missing: NDArray[np.bool_]  # [rows, features], true where x was imputed
    n_support: int
    n_classes: int
    column_types: tuple[str, ...]  # one of COLUMN_TYPES a feature
    imputation: tuple[str, ...]  # one of IMPUTATIONS a feature; "none" exactly where no missingness was applied
    attempt: int  # draws that quality control rejected before this one
    omega_json: str  # kept as text, since training never reads it

    @property
    def omega(self) -> dict[str, Any]:
        """The task-level choices that made this episode."""
        return json.loads(self.omega_json)
