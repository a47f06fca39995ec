"""Reads numeric and categorical columns off a node's units, and may change what the node's children see of them."""

from typing import NamedTuple

import numpy as np

from factory.prior.draws import Floats, Indices
from factory.prior.graph.functions.cells import Cells
from factory.prior.graph.functions.product import SIMPLE_FUNCTIONS
from factory.prior.graph.nodes import Nodes
from factory.prior.graph.sampler import Sampler, log_integer_between
from factory.prior.graph.scaling import standardise_units
from factory.prior.knobs import Knobs, Span, fraction, integer, integer_span, mixture, span, switch
from factory.prior.polynomials import exp, fused_kernel
from factory.prior.registry import register

# How a row's level is picked, then what the children see: the units as they were, the level's point, a function of
# that point, or the level's code.
CATEGORICAL_MODES = (
    "nearest_units",
    "nearest_point",
    "nearest_function",
    "nearest_code",
    "softmax_units",
    "softmax_point",
    "softmax_code",
)


class Converter(NamedTuple):
    mode: str  # "plain", "warped", or one of CATEGORICAL_MODES
    units: int = 1  # how many of its node's it reads
    levels: int = 0  # the most that a categorical column has


@register
class Converters(Knobs):
    name = "graph_columns"

    categorical: Span = span(-10, 10, default=(-0.5, 1.2))  # the share of such features, once cut to [0, 1]
    levels: Span = integer_span(2, 256, default=(2, 9))  # a table's limit on a feature's levels
    corrected_levels: bool = switch(default=False)  # let that limit reach `many_levels`, as TabICLv2 meant to
    many_levels: int = integer(2, 256, default=200)
    modes: dict[str, float] = mixture(*CATEGORICAL_MODES, default=dict.fromkeys(CATEGORICAL_MODES, 1))
    unit_per_level: float = fraction(default=0.5)  # the chance that a nearest mode reads that many units, not fewer
    level_functions: dict[str, float] = mixture(*SIMPLE_FUNCTIONS, default=dict.fromkeys(SIMPLE_FUNCTIONS, 1))
    sharpness: Span = span(0.001, 100, default=(0.1, 10))  # of the softmax
    warped: float = fraction(default=0.5)  # the chance that a numeric column goes through a Kumaraswamy CDF
    warp_exponents: Span = span(0.05, 20, default=(0.2, 5))
    corrected_warping: bool = switch(default=False)  # hide the warp from the node's children, as TabICLv2 meant to

    def feature_levels(self, features: int, sampler: Sampler) -> list[int]:
        """The most levels of each feature, with 0 for a numeric one."""
        rng, (low, high), (fewest, most) = sampler.rng, self.categorical, self.levels
        categorical = round(features * _cut(low + rng.random() * (high - low)))
        independent = min(int(_cut(1.2 * rng.random() - 0.1) * (categorical + 1)), categorical)
        limit = log_integer_between((fewest, self.many_levels if self.corrected_levels else most), rng.random())
        levels = [log_integer_between((fewest, limit), rng.random()) for _ in range(independent)]
        # Correlated counts could all be large at once, and so stay within `levels`.
        levels += [sampler.log_integer("levels", (fewest, min(limit, most))) for _ in range(categorical - independent)]
        return levels + [0] * (features - categorical)

    def draw(self, levels: int, sampler: Sampler) -> Converter:
        if not levels:
            return Converter("warped" if sampler.flip("warped", self.warped) else "plain")
        mode = sampler.choose("mode", self.modes)
        if mode.startswith("softmax") or sampler.flip("unit_per_level", self.unit_per_level):
            return Converter(mode, levels, levels)
        return Converter(mode, log_integer_between((1, levels - 1), sampler.rng.random()), levels)

    def convert(self, converter: Converter, units: Floats, nodes: Nodes, has_children: bool) -> Floats | Indices:
        """The column. If the node has children, `units` are overwritten with what those see."""
        if converter.mode == "plain":
            return units[0]
        sampler = nodes.sampler
        if converter.mode == "warped":
            column = self._warp(units[0], sampler)
            if has_children and not self.corrected_warping:
                units[0] = column
            return column
        pick, passed_on = converter.mode.split("_")
        if pick == "nearest":
            points, codes = sampler.part(Cells).divide(units, converter.levels, sampler)
        else:
            points, codes = None, self._softmax_codes(units, sampler)
        if not has_children or passed_on == "units":
            return codes
        if points is None and passed_on == "point":
            points = nodes.embeddings(len(units), converter.levels)
        if passed_on == "code":
            units[:] = codes
        elif passed_on == "point":
            units[:] = points.take(codes, axis=1)
        else:
            units[:] = self._function_of_levels(points, codes, sampler)
        return codes

    def _warp(self, values: Floats, sampler: Sampler) -> Floats:
        support = values[: sampler.n_support]
        low, high = support.min(), support.max()
        shares = np.minimum(np.maximum((values - low) / (high - low + 1e-30), 0), 1)
        a, b = (sampler.log_number(name, self.warp_exponents) for name in ("warp_a", "warp_b"))
        return 1 - (1 - shares**a) ** b

    def _softmax_codes(self, units: Floats, sampler: Sampler) -> Indices:
        scores, priors = standardise_units(units, sampler.n_support), sampler.weights(1, len(units))[0]
        sharpness = sampler.log_number("sharpness", self.sharpness)
        return _sample_softmax(scores, sharpness, priors, sampler.draws.uniform(1)[0])

    def _function_of_levels(self, points: Floats, codes: Indices, sampler: Sampler) -> Floats:
        function = sampler.part(SIMPLE_FUNCTIONS[sampler.choose("level_function", self.level_functions)])
        if function.fitted:  # then it matters how common each level is
            return function.apply(points.take(codes, axis=1), len(points), sampler)
        return function.apply(points, len(points), sampler).take(codes, axis=1)


def _cut(share: float) -> float:
    return min(max(share, 0), 1)


@fused_kernel
def _sample_softmax(scores: Floats, sharpness: float, priors: Floats, uniform: Floats) -> Indices:
    """One level per row, with odds of prior × exp(sharpness × score). It overwrites `scores`."""
    levels, rows = scores.shape
    largest, totals, codes = scores[0].copy(), np.zeros(rows, np.float32), np.zeros(rows, np.intp)
    for level in range(levels):
        for row in range(rows):
            largest[row] = max(largest[row], scores[level, row])
    for level in range(levels):
        prior = priors[level] + np.float32(1e-4)
        for row in range(rows):
            totals[row] += prior * exp(np.float32(sharpness) * (scores[level, row] - largest[row]))
            scores[level, row] = totals[row]
    for level in range(levels - 1):
        for row in range(rows):
            codes[row] += scores[level, row] <= uniform[row] * totals[row]
    return codes
