"""What the scores on tables and on episodes share: how they show in a notebook."""

import html
from abc import ABC, abstractmethod
from typing import Any

import pandas as pd

from factory.study.evaluation.models import Model


class Evaluation(ABC):
    """A model's scores. In a notebook, it shows as its summary and its notes."""

    model: Model

    @abstractmethod
    def summary(self) -> pd.DataFrame:
        """The mean scores."""

    @abstractmethod
    def to_pandas(self) -> pd.DataFrame:
        """Every score, one row per table or episode and model."""

    @abstractmethod
    def to_dict(self) -> dict[str, Any]:
        """What `factory evaluate --json` prints."""

    @property
    def notes(self) -> list[str]:
        """What a reader of the scores has to know."""
        if self.model.labels_only and "classification" in self.to_pandas()["task"].array:
            name = self.model.name
            return [
                f"{name} has no predict_proba, so its ROC-AUC and log loss come from hard labels and understate it."
            ]
        return []

    def __repr__(self) -> str:
        return "\n".join([self.model.name, self.summary().round(4).to_string(na_rep="-"), *self.notes])

    def _repr_html_(self) -> str:
        notes = "".join(f"<p>{html.escape(note)}</p>" for note in self.notes)
        return f"<b>{html.escape(self.model.name)}</b>{self.summary().round(4).to_html(na_rep='-')}{notes}"
