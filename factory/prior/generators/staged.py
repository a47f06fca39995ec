"""The stages that follow a generator's table: realism and shift, the target, and quality control."""

from abc import abstractmethod
from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic_core import to_json

from factory.errors import UnmetRecipeError
from factory.prior import guards, quality
from factory.prior.draws import Draws, Indices
from factory.prior.filters import filter_reason
from factory.prior.generators.protocol import Generator
from factory.prior.interleaving import Steps, garbage_collection_paused, interleave
from factory.prior.magnitude import limit_magnitude
from factory.prior.omega import Omega
from factory.prior.registry import is_built_in
from factory.prior.settings import Settings
from factory.prior.shapes import Shape
from factory.prior.table import Module, Table
from factory.prior.target import labels_to_score, score_to_labels
from manifests.episode import COLUMN_TYPES, IMPUTATIONS, Episode

TABLE, SCORE, TARGET, QUALITY, EPISODE = range(5)  # the stages, in their order
_CACHED_CELLS = 1 << 16

DrawsOf = Callable[[str], Draws]  # the randomness of one attempt, by the name of whatever uses it


class StagedGenerator(Generator):
    @abstractmethod
    def draw_table(self, shape: Shape, omega: Omega, draws: Draws) -> Table:
        """A table of this shape. What is drawn for it goes into `omega`."""

    def finish(self, table: Table, flat: list[int], omega: Omega, draws: Draws) -> Indices:
        """Make the last changes to an accepted table, and return the order in which its columns are stored."""
        order = draws.permutation(table.width)
        if flat:
            quality.refill(table, flat, draws.normal(len(flat)))
            table.record("refilled", np.array(flat, np.intp))
        assert omega.settings.quality
        limit_magnitude(table, omega.settings.quality.max_magnitude)
        return order

    def generate(self, settings: Settings, seed: int, index: int, query_salt: int) -> tuple[Episode, list[str]]:
        return interleave([self._steps(settings, seed, index, query_salt)])[0]

    def generate_together(self, settings: Settings, seed: int, indices: range) -> list[tuple[Episode, list[str]]]:
        with garbage_collection_paused():
            return interleave([self._steps(settings, seed, index, 0) for index in indices])

    def _steps(self, settings: Settings, seed: int, index: int, query_salt: int) -> Steps[tuple[Episode, list[str]]]:
        limits, shape = settings.quality, settings.shape.of_episode(seed, index)
        assert limits
        if n_calibration := shape.rows - shape.n_support if limits.calibrate else 0:
            shape = shape._replace(rows=n_calibration + shape.rows, n_support=n_calibration + shape.n_support)
        rejections: list[str] = []
        for attempt in range(limits.tries * limits.rounds):
            omega = Omega(settings, seed, index, attempt // limits.tries, shape.regression)

            def draws_of(name: str, prefix: str = f"{seed}/{index}/{attempt}/") -> Draws:
                return Draws(prefix + name, shape.rows, shape.n_support, query_salt, n_calibration)

            yield TABLE, 0
            try:
                table = self.draw_table(shape, omega, draws_of("scm"))
            except quality.RejectedError as error:
                rejections.append(str(error))
                continue
            yield from _make_target(table, omega, draws_of)
            yield from _apply([module for module in omega.modules if module.stage == "target"], table, draws_of)
            yield QUALITY, 0
            flat = quality.flat_columns(table)
            reason = quality.rejection(table, flat, limits, n_calibration)
            if reason is None and (limits.reject_unlearnable or limits.reject_trivial):
                reason = filter_reason(table, limits, draws_of("filters").rng)
            if reason is None:
                order = self.finish(table, flat if limits.refill else [], omega, draws_of("finish"))
                yield EPISODE, 0
                return _episode(table, order, omega, index, attempt, n_calibration), rejections
            rejections.append(reason)
        reason, times = Counter(rejections).most_common(1)[0]
        remedy = f": {quality.REMEDIES[reason]}" if reason in quality.REMEDIES else ""
        raise UnmetRecipeError(
            f"recipe {settings.name} cannot be met: all {len(rejections)} draws of episode {index} were rejected, "
            f"{times} of them for {reason}{remedy}"
        )


def _make_target(table: Table, omega: Omega, draws_of: DrawsOf) -> Steps[None]:
    """Apply the modules that work on a real-valued score, then turn the score into the target."""
    modules = [module for module in omega.modules if module.stage == "score"]
    if table.n_classes and modules:  # its labels stand in as a score for as long as those modules run
        labels, n_classes = table.y, table.n_classes
        score = labels_to_score(labels, draws_of("target"))
        table.y, table.n_classes = score.copy(), 0
        yield from _apply(modules, table, draws_of)
        moved = not np.array_equal(table.y[: table.n_support], score[: table.n_support])
        table.y = score_to_labels(table.y, labels[: table.n_support], n_classes) if moved else labels
        table.n_classes = n_classes
        return
    yield from _apply(modules, table, draws_of)
    if table.has_target:
        return
    yield TARGET, 0
    if omega.classes:
        omega.classes.label(table, draws_of("target"))
    else:
        table.y = table.score()


def _apply(modules: list[Module], table: Table, draws_of: DrawsOf) -> Steps[None]:
    for module in modules:
        yield SCORE if module.stage == "score" else TARGET, module.position
        draws = draws_of(module.name)
        if is_built_in(type(module)):
            table.record(module.name, module.apply(table, draws))
            continue
        with guards.guarded(guards.name_of(module)):
            width = table.width
            columns = guards.checked_columns(module.apply(table, draws), width)
            guards.check_table(table, width, draws.rows, draws.n_support)
            table.record(module.name, columns)
            if table.has_graph:
                guards.check_graph(table)
        if not module.keeps_graph:
            table.not_in_graph.append(module.name)


def _episode(table: Table, order: Indices, omega: Omega, index: int, attempt: int, n_calibration: int) -> Episode:
    record = omega.record(table.columns_by_module(order))
    if table.has_graph:
        record["causal_graph"] = table.graph.record(order.tolist())
        if table.not_in_graph:
            record["causal_graph"]["omits"] = table.not_in_graph
    kept = slice(n_calibration, None)
    return Episode(
        index=index,
        x=_by_rows(table.x, order, kept),
        y=table.y[kept].astype(np.int64 if table.n_classes else np.float32),
        missing=_by_rows(table.missing, order, kept),
        n_support=table.n_support - n_calibration,
        n_classes=table.n_classes,
        column_types=tuple([COLUMN_TYPES[code] for code in table.types[order].tolist()]),
        imputation=tuple([IMPUTATIONS[code] for code in table.imputation[order].tolist()]),
        attempt=attempt,
        omega_json=to_json(record).decode(),
    )


def _by_rows(columns: NDArray[Any], order: Indices, rows: slice) -> NDArray[Any]:
    """Turn [columns, rows] into [rows, columns]. A long table goes in pieces that stay in the cache."""
    columns = columns[:, rows]
    if columns.size <= _CACHED_CELLS:
        return columns.take(order, axis=0).T.copy()
    table, step = np.empty(columns.shape[::-1], columns.dtype), max(_CACHED_CELLS // len(order), 64)
    for start in range(0, len(table), step):
        table[start : start + step] = columns[order, start : start + step].T
    return table
