"""Several sources, drawn by weight."""

import math
from collections.abc import Iterable, Mapping
from fractions import Fraction
from itertools import combinations
from numbers import Real

from loaders.errors import LoaderError
from loaders.selection import overlap
from loaders.sources import EpisodeSource, SourceLike, open_source, whole_and_indices


class Mix:
    """Several sources, drawn in proportion to their weights. `Batch.source` numbers them in the order given.

    Args:
        weights: Each source's weight, which is any number above 0.
        allow_shared_seed: Accept sources that share latent tasks.
    """

    def __init__(self, weights: Mapping[SourceLike, float], *, allow_shared_seed: bool = False) -> None:
        if not isinstance(weights, Mapping) or not weights:
            raise LoaderError("a mix takes a mapping from each release to its weight")
        for source, weight in weights.items():
            if not isinstance(weight, Real) or not 0 < float(weight) < math.inf:
                raise LoaderError(f"the weight of {source} must be a finite number above 0, not {weight!r}")
        self.sources = [open_source(source) for source in weights]
        # Decimal fractions, so that 0.7 : 0.3 and 7 : 3 are the same mix.
        exact = [Fraction(str(float(weight))) for weight in weights.values()]
        self.shares = [weight / sum(exact) for weight in exact]
        if not allow_shared_seed:
            refuse_shared_tasks(combinations(self.sources, 2), "Mix")


def as_mix(source: SourceLike | Mix) -> Mix:
    return source if isinstance(source, Mix) else Mix({open_source(source): 1})


def refuse_shared_tasks(pairs: Iterable[tuple[EpisodeSource, EpisodeSource]], combiner: str) -> None:
    for first, second in pairs:
        if _share_latent_tasks(first, second):
            raise LoaderError(
                f"{first.uri} and {second.uri} both have seed {first.seed} and one generator, so they share "
                f"latent tasks: build one with another seed (in Python, {combiner} also takes allow_shared_seed=True)"
            )


def _share_latent_tasks(first: EpisodeSource, second: EpisodeSource) -> bool:
    """An episode's random draws follow from its generator, seed and index."""
    same_draws = (first.generator, first.seed) == (second.generator, second.seed)
    return same_draws and overlap(whole_and_indices(first)[1], whole_and_indices(second)[1])
