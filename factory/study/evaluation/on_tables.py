"""Scores a model on cuts of real tables, beside a control and classical references."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd
from joblib import Parallel, delayed

from factory.study.evaluation.models import Model
from factory.study.evaluation.references import REFERENCES
from factory.study.evaluation.result import Evaluation
from factory.study.presets import EvaluationProtocol
from factory.study.scoring.cuts import cuts_of
from factory.study.scoring.metrics import Scores, conditions, mean_scores, score_table, with_stressed_mean
from factory.study.scoring.subsets import names_by_task, of_tasks
from factory.study.tables import RealTable


@dataclass(frozen=True, repr=False)
class TableEvaluation(Evaluation):
    model: Model
    protocol: EvaluationProtocol
    results: list[dict[str, Any]]  # one per task and condition
    skipped: list[str]  # the tables of another task than the model's
    unread: Sequence[str] = ()  # the files and columns that the reader left out

    def summary(self) -> pd.DataFrame:
        return self.to_pandas().groupby(["task", "condition", "model"], sort=False).mean(numeric_only=True)

    def to_pandas(self) -> pd.DataFrame:
        return pd.DataFrame(
            {"task": result["task"], "condition": result["condition"], "table": table, "model": model, **scores}
            for result in self.results
            for table, by_model in result["tables"].items()
            for model, scores in by_model.items()
        )

    def to_dict(self) -> dict[str, Any]:
        scores = {"protocol": self.protocol.model_dump(), "results": self.results, "skipped": self.skipped}
        return {"model": self.model.name, **self.model.facts, **scores}

    @property
    def notes(self) -> list[str]:
        left_out = f"Left out, since their task is not {self.model.tasks[0]}: {', '.join(self.skipped)}"
        unread = f"Not read: {', '.join(self.unread)}"
        return super().notes + [left_out] * bool(self.skipped) + [unread] * bool(self.unread)


def evaluate_on_tables(
    model: Model, given: Sequence[RealTable], protocol: EvaluationProtocol, *, stressed: bool, references: bool
) -> TableEvaluation:
    tables = of_tasks(given, model.tasks)
    for table in tables:  # one that cannot be cut is refused now, not after a slow model has done the others
        cuts_of(table, protocol)

    def by_table(scores: Iterable[Scores]) -> dict[str, Scores]:
        return {table.name: score for table, score in zip(tables, scores, strict=True)}

    def model_scores(condition: str) -> dict[str, Scores]:
        return by_table(score_table(model.predictor(table.name), table, protocol, condition) for table in tables)

    scores = {model.role: {condition: model_scores(condition) for condition in conditions(stressed)}}
    for name, reference in REFERENCES.items() if references else ():
        scores[name] = {
            condition: by_table(Parallel(-1)(delayed(score_table)(reference, t, protocol, condition) for t in tables))
            for condition in conditions(stressed)
        }
    if not stressed:
        scores["shuffled labels"] = {"plain": model_scores("shuffled")}
    scores = {name: with_stressed_mean(by_condition) for name, by_condition in scores.items()}

    results = []
    for task, names in names_by_task(tables).items():
        for condition in scores[model.role]:
            rows = {table: {name: scores[name][condition][table] for name in scores} for table in names}
            mean = {name: mean_scores(row[name] for row in rows.values()) for name in scores}
            results.append({"task": task, "condition": condition, "mean": mean, "tables": rows})
    return TableEvaluation(model, protocol, results, [table.name for table in given if table not in tables])
