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
        normal, uniform, discrete = map(draws.below(3, count).tolist().count, range(3))
    else:
        normal, uniform, discrete = (count * (kind == name) for name in KINDS[:3])
    parts = [make(size) for make, size in ((draws.normal, normal), (draws.uniform, uniform)) if size]
    if discrete:
        most = model.part(DiscreteCauses).levels
        levels = [2 + int(share**2 * (most - 1)) for share in draws.shares(discrete).tolist()]  # few are commonest
        edges = share_edges(draws.shares(discrete, most) + 0.2, np.array(levels))
        parts.append(bucket(draws.uniform(discrete), edges))
    values, types = parts[0], np.array([CONTINUOUS] * (count - discrete) + [ORDINAL] * discrete, np.intp)
    if len(parts) > 1:
        order = draws.permutation(count)
        values, types = np.concatenate(parts).take(order, axis=0), types[order]
    return Causes(standardise(values, draws.n_support), values, types)


def observe(
    causes: Causes, effects: list[Floats], features: Indices, target: int, n_support: int, graph: CausalGraph
) -> Table:
    """The table of chosen units, which are numbered causes first."""
    units = [unit for layer in (causes.values, *effects) for unit in layer]
    types, chosen = causes.types.tolist() + [CONTINUOUS] * len(units), features.tolist()
    x = np.array([units[feature] for feature in chosen])
    return Table(x, units[target].copy(), n_support, np.array([types[feature] for feature in chosen]), graph=graph)
