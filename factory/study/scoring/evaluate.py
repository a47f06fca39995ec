"""Scores a checkpoint on real tables, beside a control and classical references."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

import torch
from joblib import Parallel, delayed

from factory.study.presets import EvaluationProtocol
from factory.study.scoring import references
from factory.study.scoring.metrics import Scores, conditions, mean_scores, score_table, task_of, with_stressed_mean
from factory.study.scoring.predict import predict
from factory.study.scoring.subsets import of_tasks
from factory.study.tables import RealTable
from factory.study.training.checkpoint import Checkpoint

REFERENCES = {"random forest": references.forest, "linear": references.linear}


def evaluate(
    checkpoint: Checkpoint,
    tables: Sequence[RealTable],
    protocol: EvaluationProtocol,
    device: torch.device,
    *,
    stressed: bool = False,
    with_references: bool = True,
) -> list[dict[str, Any]]:
    """One result for each task that the learner was trained on and each condition. Other tables are left out."""
    tables = of_tasks(tables, checkpoint.tasks)
    learner = partial(predict, checkpoint.model(device))

    def by_table(scores: Iterable[Scores]) -> dict[str, Scores]:
        return {table.name: score for table, score in zip(tables, scores, strict=True)}

    scores = {
        "learner": {c: by_table(score_table(learner, t, protocol, c) for t in tables) for c in conditions(stressed)}
    }
    for name, reference in REFERENCES.items() if with_references else ():
        scores[name] = {
            condition: by_table(Parallel(-1)(delayed(score_table)(reference, t, protocol, condition) for t in tables))
            for condition in conditions(stressed)
        }
    if not stressed:
        scores["shuffled labels"] = {"plain": by_table(score_table(learner, t, protocol, "shuffled") for t in tables)}
    scores = {name: with_stressed_mean(by_condition) for name, by_condition in scores.items()}

    results = []
    for task in sorted(set(map(task_of, tables))):
        names = [table.name for table in tables if task_of(table) == task]
        for condition in scores["learner"]:
            rows = {table: {model: scores[model][condition][table] for model in scores} for table in names}
            mean = {model: mean_scores(row[model] for row in rows.values()) for model in scores}
            results.append({"task": task, "condition": condition, "mean": mean, "tables": rows})
    return results
