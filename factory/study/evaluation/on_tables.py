"""Scores a model on cuts of real tables, beside a control and classical references."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd
from joblib import Parallel, delayed

from factory.study.evaluation.models import Model
from factory.study.evaluation.nonlinearity import nonlinear_names, split_names
from factory.study.evaluation.references import REFERENCES
from factory.study.evaluation.result import Evaluation
from factory.study.presets import EvaluationProtocol
from factory.study.scoring.cuts import coverage
from factory.study.scoring.metrics import Scores, conditions, mean_scores, score_table, with_stressed_mean
from factory.study.scoring.subsets import names_by_task, of_tasks
from factory.study.tables import RealTable


@dataclass(frozen=True, repr=False)
class TableEvaluation(Evaluation):
    model: Model
    protocol: EvaluationProtocol
    results: list[dict[str, Any]]  # one per task and condition
    coverage: dict[str, dict[str, float]]  # by table
    skipped: list[str]  # the tables of another task than the model's
    unread: Sequence[str] = ()  # the files and columns that the reader left out

    def summary(self) -> pd.DataFrame:
        return pd.DataFrame(
            {"task": result["task"], "condition": result["condition"], "tables": name, "model": model, **scores}
            for result in self.results
            for name, part in {"all": result, **result["split"]}.items()
            for model, scores in part["mean"].items()
        ).set_index(["task", "condition", "tables", "model"])

    def to_pandas(self) -> pd.DataFrame:
        return pd.DataFrame(
            {"task": result["task"], "condition": result["condition"], "table": table}
            | {"nonlinear": table in result["split"].get("nonlinear", {}).get("tables", ()), "model": model, **scores}
            for result in self.results
            for table, by_model in result["tables"].items()
            for model, scores in by_model.items()
        )

    def to_dict(self) -> dict[str, Any]:
        scores = {"protocol": self.protocol.model_dump(), "results": self.results, "coverage": self.coverage}
        return {"model": self.model.name, **self.model.facts, **scores, "skipped": self.skipped}

    @property
    def notes(self) -> list[str]:
        left_out = f"Left out, since their task is not {self.model.tasks[0]}: {', '.join(self.skipped)}"
        unread = f"Not read: {', '.join(self.unread)}"
        own = [left_out] * bool(self.skipped) + [unread] * bool(self.unread)
        return super().notes + own + time_order_notes(self.coverage, self.protocol)


def time_order_notes(by_table: Mapping[str, Mapping[str, float]], protocol: EvaluationProtocol) -> list[str]:
    """What time order has cost, from the `coverage` of each table."""
    if not protocol.time_ordered:
        return []
    fewer = [f"{name} ({one['cuts']})" for name, one in by_table.items() if one["cuts"] < protocol.cuts]
    unseen = [f"{name} ({one['unseen_classes']:.1%})" for name, one in by_table.items() if one["unseen_classes"]]
    notes = {
        f"Scored on fewer than {protocol.cuts} cuts, since the others lack two target values on both sides": fewer,
        "Queries of a class that their context lacks, which count as errors": unseen,
    }
    return [f"{note}: {', '.join(tables)}" for note, tables in notes.items() if tables]


def evaluate_on_tables(
    model: Model, given: Sequence[RealTable], protocol: EvaluationProtocol, *, stressed: bool, references: bool
) -> TableEvaluation:
    tables = of_tasks(given, model.tasks)
    # A table that cannot be cut is refused here, not after a slow model has done the others.
    covered = {table.name: coverage(table, protocol) for table in tables}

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

    def means(condition: str, names: Sequence[str]) -> dict[str, Scores]:
        return {name: mean_scores(scores[name][condition][table] for table in names) for name in scores}

    results, nonlinear = [], nonlinear_names(tables)
    for task, names in names_by_task(tables).items():
        for condition in scores[model.role]:
            rows = {table: {name: scores[name][condition][table] for name in scores} for table in names}
            parts = split_names(names, nonlinear).items()
            split = {part: {"tables": members, "mean": means(condition, members)} for part, members in parts}
            results.append(
                {"task": task, "condition": condition, "mean": means(condition, names), "split": split, "tables": rows}
            )
    return TableEvaluation(model, protocol, results, covered, [table.name for table in given if table not in tables])
