"""Cuts a real table into in-context tasks. The cuts depend on the table and the protocol alone, so scores pair up."""

import zlib
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from factory.errors import FactoryError
from factory.prior.streams import keyed_rng
from factory.study.presets import EvaluationProtocol
from factory.study.tables import RealTable
from manifests import Episode

MAX_DRAWS = 200
MISSING_SHARE = 0.25
PAST_SHARES = 0.5, 0.8  # of a table's rows, that lie before the boundary of its first and last time-ordered cut


class Cut(NamedTuple):
    x: NDArray[np.float32]  # [rows, columns]; the first `n_support` rows are the context
    y: NDArray[Any]  # the context's classes from 0 and any other as -1, or standardised targets
    n_support: int
    n_classes: int
    categorical: NDArray[np.bool_]

    @property
    def labels(self) -> NDArray[Any]:
        return self.y[: self.n_support]

    @property
    def answers(self) -> NDArray[Any]:
        return self.y[self.n_support :]


def _shuffled(cut: Cut, rng: np.random.Generator) -> Cut:
    """The context's labels are permuted, which leaves nothing to learn."""
    return cut._replace(y=np.concatenate([rng.permutation(cut.labels), cut.answers]))


def _shift(cut: Cut, rng: np.random.Generator) -> Cut:
    """In half of the numeric columns, the queries are stretched by up to 1.5 and moved by up to one deviation."""
    x, numeric = cut.x.astype(float), np.flatnonzero(~cut.categorical)
    columns = rng.permutation(numeric)[: (len(numeric) + 1) // 2]
    context = _imputed(cut).x[: cut.n_support, columns].astype(float)
    stretch = 1.5 ** rng.uniform(-1, 1, len(columns))
    move = rng.choice([-1, 1], len(columns)) * rng.uniform(0.5, 1, len(columns)) * context.std(0)
    x[cut.n_support :, columns] = (x[cut.n_support :, columns] - context.mean(0)) * stretch + context.mean(0) + move
    largest = np.finfo(np.float32).max
    return cut._replace(x=x.clip(-largest, largest).astype(np.float32))


def _shortcut(cut: Cut, rng: np.random.Generator) -> Cut:
    """One more column is the standardised label plus as much noise. Its sign flips on the queries."""
    signal = (cut.y - cut.labels.mean()) / cut.labels.std()
    signal[cut.n_support :] *= -1
    column = (signal + rng.standard_normal(len(signal))).astype(np.float32)
    return cut._replace(x=np.column_stack([cut.x, column]), categorical=np.append(cut.categorical, False))


def _missing(cut: Cut, rng: np.random.Generator) -> Cut:
    """A quarter of the cells are lost at random."""
    return cut._replace(x=np.where(rng.random(cut.x.shape) < MISSING_SHARE, np.float32("nan"), cut.x))


STRESSES = {"shift": _shift, "shortcut": _shortcut, "missing": _missing}
CONDITIONS: dict[str, Callable[[Cut, np.random.Generator], Cut]] = {
    "plain": lambda cut, _: cut,
    "shuffled": _shuffled,
    **STRESSES,
}


def cuts_of(table: RealTable, protocol: EvaluationProtocol, condition: str = "plain") -> list[Cut]:
    """Cuts of one shape, with missing cells set to the context's mean. Every condition alters the same cuts.

    A time-ordered cut that cannot be scored is left out, so there may be fewer than the protocol asks for.
    """
    # Not the name, since a renamed file must score the same, and in time order nothing that later rows hold.
    seed = len(table.y) if protocol.time_ordered else zlib.crc32(table.y.tobytes())
    cuts = []
    for number, past_share in enumerate(np.linspace(*PAST_SHARES, protocol.cuts)):
        rng = keyed_rng(seed, "cut", number)
        if protocol.time_ordered:
            cut = _draw_in_time_order(table, protocol, past_share, rng)
        else:
            cut = _draw_at_random(table, protocol, rng)
        if cut:
            cuts.append(_imputed(CONDITIONS[condition](cut, keyed_rng(seed, condition, number))))
    if not cuts:
        raise _unscorable(table, protocol)
    return cuts


def _context_rows(table: RealTable, protocol: EvaluationProtocol) -> int:
    return min(protocol.context, len(table.y) // 2)


def _unscorable(table: RealTable, protocol: EvaluationProtocol) -> FactoryError:
    return FactoryError(
        f"{table.name} cannot be scored{' in time order' * protocol.time_ordered}: no cut with "
        f"{_context_rows(table, protocol)} context rows had two target values in both the context and the queries"
    )


def _draw_at_random(table: RealTable, protocol: EvaluationProtocol, rng: np.random.Generator) -> Cut:
    n_rows, n_columns = table.x.shape
    n_support = _context_rows(table, protocol)
    columns = rng.permutation(n_columns)[: protocol.columns]
    for _ in range(MAX_DRAWS):
        rows = rng.choice(n_rows, min(n_support + protocol.queries, n_rows), replace=False)
        y = table.y[rows]
        if not table.n_classes:
            y = (y - table.y.mean(dtype=float)) / table.y.std(dtype=float)
        cut = Cut(table.x[np.ix_(rows, columns)], y, n_support, table.n_classes, table.categorical[columns])
        if scorable := _scorable(cut):
            return scorable
    raise _unscorable(table, protocol)


def _draw_in_time_order(
    table: RealTable, protocol: EvaluationProtocol, past_share: float, rng: np.random.Generator
) -> Cut | None:
    """The context is settled from the rows before the boundary, and only then are the rows after it looked at."""
    n_rows, n_columns = table.x.shape
    n_support, boundary = _context_rows(table, protocol), int(n_rows * past_share)
    n_queries = min(protocol.queries, n_rows - int(n_rows * PAST_SHARES[1]))
    columns = rng.permutation(n_columns)[: protocol.columns]
    contexts = (rng.choice(boundary, n_support, replace=False) for _ in range(MAX_DRAWS))
    context = next((rows for rows in contexts if np.ptp(table.y[rows])), None)
    if context is None:
        return None
    for _ in range(MAX_DRAWS):
        rows = np.append(context, boundary + rng.choice(n_rows - boundary, n_queries, replace=False))
        y = table.y[rows]
        if not table.n_classes:
            y = (y - y[:n_support].mean(dtype=float)) / y[:n_support].std(dtype=float)
        cut = Cut(table.x[np.ix_(rows, columns)], y, n_support, table.n_classes, table.categorical[columns])
        if scorable := _scorable(cut):
            return _with_context_codes(scorable)
    return None


def _with_context_codes(cut: Cut) -> Cut:
    """Number the context's categories from 0, since a gap would tell of a later one. Any other is a missing cell."""
    x = cut.x.copy()
    for column in np.flatnonzero(cut.categorical):
        codes = x[:, column]
        seen = np.unique(codes[: cut.n_support])
        x[:, column] = np.where(np.isin(codes, seen), seen.searchsorted(codes), np.nan)
    return cut._replace(x=x)


def coverage(table: RealTable, protocol: EvaluationProtocol) -> dict[str, float]:
    """How many cuts are scored, and the share of their queries whose class is not in their context."""
    cuts = cuts_of(table, protocol)
    unseen = np.mean([cut.answers < 0 for cut in cuts]) if table.n_classes else 0
    return {"cuts": len(cuts), "unseen_classes": float(unseen)}


def episode_cut(episode: Episode) -> Cut | None:
    """A whole episode with its own split, if it can be scored."""
    y = episode.y if episode.n_classes else episode.y.astype(float)
    if not episode.n_classes and y.std():
        y = (y - y.mean()) / y.std()
    nominal = np.array(episode.column_types) == "nominal"
    return _scorable(Cut(episode.x, y, episode.n_support, episode.n_classes, nominal))


def ready_to_score(cut: Cut) -> Cut | None:
    """The cut with its classes numbered and its missing cells filled, if it can be scored."""
    scorable = _scorable(cut)
    return scorable and _imputed(scorable)


def _scorable(cut: Cut) -> Cut | None:
    """The cut with its context's classes numbered from 0, if context and queries both have two target values."""
    seen, asked = np.unique(cut.labels), np.unique(cut.answers)
    if not cut.n_classes:
        return cut if min(len(seen), len(asked)) >= 2 else None
    if len(np.intersect1d(seen, asked)) < 2:
        return None
    return cut._replace(y=np.where(np.isin(cut.y, seen), np.searchsorted(seen, cut.y), -1), n_classes=len(seen))


def support_means(x: NDArray[np.float32], n_support: int) -> NDArray[np.float64]:
    """The mean of each column's observed support cells, or 0 where it has none."""
    return np.nansum(x[:n_support], axis=0, dtype=float) / (~np.isnan(x[:n_support])).sum(axis=0).clip(1)


def _imputed(cut: Cut) -> Cut:
    return cut._replace(x=np.where(np.isnan(cut.x), support_means(cut.x, cut.n_support).astype(np.float32), cut.x))
