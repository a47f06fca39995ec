"""Root causes: normal, uniform, discrete, or a mix of the three."""

from typing import NamedTuple

import numpy as np

from factory.prior.causal_graph import CausalGraph
from factory.prior.columns import bucket, share_edges, standardise
from factory.prior.draws import Floats, Indices
from factory.prior.knobs import Knobs, integer
from factory.prior.registry import register
from factory.prior.scm.model import Model
from factory.prior.table import CONTINUOUS, ORDINAL, Table

KINDS = ("normal", "uniform", "discrete", "mixed")


@register
class DiscreteCauses(Knobs):
    name = "discrete_causes"
    position = 3

    levels: int = integer(2, 200, default=8)  # each has from 2 to this many


class Causes(NamedTuple):
    units: Floats  # standardised, as mechanisms read them
    values: Floats  # as a table shows them: discrete causes keep their integer codes
    types: Indices


def draw_causes(model: Model, count: int) -> Causes:
    kind, draws = model.cause_kind, model.draws
    if kind == "mixed":
        normal, uniform, discrete = np.bincount(draws.below(3, count), minlength=3).tolist()
    else:
        normal, uniform, discrete = (count * (kind == name) for name in KINDS[:3])
    parts = [make(size) for make, size in ((draws.normal, normal), (draws.uniform, uniform)) if size]
    if discrete:
        most = model.part(DiscreteCauses).levels
        levels = 2 + (draws.rng.random(discrete) ** 2 * (most - 1)).astype(np.intp)  # few levels are commonest
        edges = share_edges(draws.rng.random((discrete, most)) + 0.2, levels)
        parts.append(bucket(draws.uniform(discrete), edges))
    types = np.full(count, CONTINUOUS)
    types[count - discrete :] = ORDINAL
    values = parts[0]
    if len(parts) > 1:
        order = draws.rng.permutation(count)
        values, types = np.concatenate(parts).take(order, axis=0), types[order]
    return Causes(standardise(values, draws.n_support), values, types)


def observe(
    causes: Causes, effects: list[Floats], features: list[int], target: int, n_support: int, graph: CausalGraph
) -> Table:
    """The table of chosen units, which are numbered causes first."""
    units = [unit for layer in (causes.values, *effects) for unit in layer]
    types = np.full(len(units), CONTINUOUS)
    types[: len(causes.types)] = causes.types
    x = np.array([units[feature] for feature in features])
    return Table(x, units[target].copy(), n_support, types[features], graph=graph)
