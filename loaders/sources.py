"""Where episodes come from: a release, a live stream, or a weighted mix of them."""

import math
import os
from collections.abc import Mapping
from fractions import Fraction
from itertools import combinations
from numbers import Real
from typing import Protocol, TypeAlias

from loaders.errors import LoaderError, whole_number
from manifests import Episode, open_release

REMOTE_READS = 16


class Source(Protocol):
    """What the loader needs of a release. `factory.stream` offers the same without files."""

    @property
    def uri(self) -> str: ...
    @property
    def digest(self) -> str: ...
    @property
    def seed(self) -> int: ...
    @property
    def ordered(self) -> bool: ...
    @property
    def remote(self) -> bool: ...
    @property
    def block(self) -> int: ...
    @property
    def shard_size(self) -> int: ...
    @property
    def group_size(self) -> int: ...
    def __len__(self) -> int: ...
    def read(self, start: int, stop: int) -> list[Episode]: ...


SourceLike: TypeAlias = str | os.PathLike[str] | Source


def open_source(source: SourceLike) -> Source:
    if isinstance(source, str | os.PathLike):
        return open_release(os.fspath(source))
    if not hasattr(source, "group_size"):
        raise LoaderError(
            f"expected a path, a URI, a release or a live stream, not a {type(source).__name__}; "
            "for several, pass Mix({release: weight, ...})"
        )
    return source


def concurrency(source: Source) -> int:
    """How many reads are worth running at once. A source may say so itself, as a live stream does."""
    return getattr(source, "concurrency", REMOTE_READS if source.remote else 1)


class Head:
    """The first `n` episodes of a source. They load exactly as a release of only those episodes would."""

    def __init__(self, source: SourceLike, n: int) -> None:
        whole = open_source(source)
        self._length = whole_number("n", n, 1)
        if n > len(whole):
            raise LoaderError(f"{whole.uri} has {len(whole):,} episodes, not {n:,}")
        self.uri, self.digest, self.seed = whole.uri, f"{whole.digest}[:{n}]", whole.seed
        self.ordered, self.remote, self.read = whole.ordered, whole.remote, whole.read
        self.block, self.shard_size, self.group_size = whole.block, whole.shard_size, whole.group_size
        self.concurrency = concurrency(whole)

    def __len__(self) -> int:
        return self._length


class Mix:
    """Several sources, drawn in proportion to their weights. `Batch.source` numbers them in the order given."""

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
        for first, second in combinations(self.sources, 2):
            if first.seed == second.seed and not allow_shared_seed:
                raise LoaderError(
                    f"{first.uri} and {second.uri} both have seed {first.seed}, so they share latent tasks: "
                    "build one with another seed, or pass allow_shared_seed=True"
                )
