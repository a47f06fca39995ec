"""The one record that flows from the generator, through a shard, to the loader."""

import json
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from manifests.errors import ReleaseError
from manifests.ground_truth import GroundTruth

if TYPE_CHECKING:
    import pandas as pd

COLUMN_TYPES = ("continuous", "bounded", "count", "ordinal", "nominal")
IMPUTATIONS = ("none", "mean", "median", "constant", "sample", "gaussian")


@dataclass(frozen=True, eq=False, repr=False)
class Episode:
    """One in-context task: the first `n_support` rows are labelled context, the rest are queries."""

    index: int
    x: NDArray[np.float32]  # [rows, features], imputed and finite
    y: NDArray[Any]  # [rows]: int64 in 0..n_classes-1, or float32 where n_classes == 0
    missing: NDArray[np.bool_]  # [rows, features], true where x was imputed
    n_support: int
    n_classes: int
    column_types: tuple[str, ...]  # one of COLUMN_TYPES per feature
    imputation: tuple[str, ...]  # one of IMPUTATIONS per feature; "none" exactly where no missingness was applied
    attempt: int  # draws that quality control rejected before this one
    omega_json: str  # kept as text, since training never reads it

    @property
    def omega(self) -> dict[str, Any]:
        """The task-level choices that made this episode."""
        return json.loads(self.omega_json)

    def __repr__(self) -> str:
        rows, features = self.x.shape
        task = f"{self.n_classes} classes" if self.n_classes else "regression"
        family = self.omega.get("scm", {}).get("family")
        missing = f"{self.missing.mean():.1%} missing" if self.missing.any() else None
        facts = filter(None, [f"{rows:,} × {features:,}", f"{self.n_support:,} support", task, family, missing])
        return f"<Episode {self.index}: {', '.join(facts)}>"

    def to_pandas(self, imputed: bool = False) -> "pd.DataFrame":
        """The columns x0, x1, … and y, indexed so that `.loc["support"]` and `.loc["query"]` give the two parts.

        Args:
            imputed: Whether missing cells hold their imputed values, as in `x`. By default they are NaN.
        """
        try:
            import pandas as pd
        except ImportError:
            raise ReleaseError("to_pandas needs pandas: run pip install pandas") from None
        rows, features = self.x.shape
        parts = np.where(np.arange(rows) < self.n_support, "support", "query")
        return pd.DataFrame(
            np.where(self.missing & (not imputed), np.nan, self.x),
            index=pd.MultiIndex.from_arrays([parts, range(rows)], names=["part", "row"]),
            columns=[f"x{column}" for column in range(features)],
        ).assign(y=self.y)

    def ground_truth(self) -> GroundTruth:
        """The causal graph that made this episode, and the node that each column and the target came from."""
        return GroundTruth.from_omega(self.omega, self.index)
