"""One episode, as a pure function of (recipe, seed, index)."""

from collections import Counter
from collections.abc import Callable

import numpy as np
from pydantic_core import to_json

from factory.errors import FactoryError
from factory.prior import quality
from factory.prior.draws import Draws
from factory.prior.identity import PRIOR_VERSION
from factory.prior.omega import Omega
from factory.prior.stages import ON_SCORE, ON_TARGET
from factory.prior.table import Module, Table
from factory.recipes.schema import Recipe
from manifests.episode import COLUMN_TYPES, IMPUTATIONS, Episode

__all__ = ["PRIOR_VERSION", "generate"]

Streams = Callable[[str], Draws]


def generate(recipe: Recipe, seed: int, index: int, query_salt: int = 0) -> tuple[Episode, list[str]]:
    """The episode, and the reason for each draw that was rejected before it.

    Another `query_salt` gives the same task and support with fresh query rows.
    """
    limits = recipe.quality
    if limits is None:  # an outside generator
        from factory.prior.baselines import tabicl

        return tabicl.generate(recipe.generator, recipe.shape, seed, index)
    shape = recipe.shape.of_episode(seed, index)
    rejections: list[str] = []
    for attempt in range(limits.tries * limits.rounds):
        omega = Omega(recipe, seed, index, attempt // limits.tries, shape.regression)

        def streams(name: str, attempt: int = attempt) -> Draws:
            return Draws(f"{seed}/{index}/{attempt}/{name}", shape.rows, shape.n_support, query_salt)

        table = omega.scm.sample(shape.features, omega, streams("scm"))
        _apply(ON_SCORE, table, omega, streams)
        if omega.classes:
            omega.classes.label(table, streams("target"))
        else:
            table.y = table.score()
        _apply(ON_TARGET, table, omega, streams)
        flat = quality.flat_columns(table)
        reason = quality.rejection(table, flat, limits)
        if reason is None:
            return _finish(table, flat, omega, index, attempt, streams("finish")), rejections
        rejections.append(reason)
    reason, times = Counter(rejections).most_common(1)[0]
    raise FactoryError(
        f"recipe {recipe.name} cannot be met: all {len(rejections)} draws of episode {index} were rejected, "
        f"{times} of them for {reason}"
    )


def _apply(stage: tuple[type[Module], ...], table: Table, omega: Omega, streams: Streams) -> None:
    for kind in stage:
        if module := omega.modules.get(kind):
            columns = module.apply(table, streams(kind.name))
            if columns is not None:
                table.record(kind.name, columns)


def _finish(table: Table, flat: list[int], omega: Omega, index: int, attempt: int, draws: Draws) -> Episode:
    order = draws.rng.permutation(table.width)
    if flat:
        quality.refill(table, flat, draws.normal(len(flat)))
    table.record("refilled", np.array(flat, np.intp))
    return Episode(
        index=index,
        x=np.ascontiguousarray(table.x.take(order, axis=0).T),
        y=table.y.astype(np.int64) if table.n_classes else table.y,
        missing=np.ascontiguousarray(table.missing.take(order, axis=0).T),
        n_support=table.n_support,
        n_classes=table.n_classes,
        column_types=tuple(COLUMN_TYPES[code] for code in table.types[order].tolist()),
        imputation=tuple(IMPUTATIONS[code] for code in table.imputation[order].tolist()),
        attempt=attempt,
        omega_json=to_json(omega.record(table.columns_by_module(order))).decode(),
    )
