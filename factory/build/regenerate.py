"""Generates an episode again, and compares it with the stored one."""

from typing import Literal, NamedTuple

import numpy as np

from factory.build.tasks import load_on_node
from manifests import Episode
from manifests.invariants import content_digest
from manifests.reader import ShardReader
from manifests.schema import Generator, Shard, Spec
from manifests.storage import Storage

Likeness = Literal["equal", "close", "different"]
TOLERANCE = 1e-3  # of a value, or of its column's standard deviation
CLOSE_SHARE = 0.99  # of values: rounding can carry a few across a threshold


class Comparison(NamedTuple):
    episode: int
    likeness: Likeness
    generator: Generator
    fingerprint: str


def regenerate(storage: Storage, spec: Spec, recipe_json: str, wanted: tuple[int, Shard]) -> Comparison:
    from factory.build.numerics import numeric_fingerprint
    from factory.prior.pipeline import generate

    index, shard = wanted
    offset = index - spec.place_of(shard).first
    [stored] = ShardReader(storage, spec, shard).read(offset, offset + 1)
    recipe, generator = load_on_node(recipe_json, index)
    fresh, _ = generate(recipe, spec.seed, index)
    return Comparison(index, likeness(stored, fresh), generator, numeric_fingerprint(generator))


def likeness(stored: Episode, fresh: Episode) -> Likeness:
    if content_digest(stored) == content_digest(fresh):
        return "equal"
    if (stored.x.shape, stored.n_support, stored.n_classes) != (fresh.x.shape, fresh.n_support, fresh.n_classes):
        return "different"
    pairs = (stored.x, fresh.x), (stored.y, fresh.y)
    shares = [np.isclose(old, new, TOLERANCE, TOLERANCE * old.std(axis=0, dtype=float)).mean() for old, new in pairs]
    return "close" if min(shares) >= CLOSE_SHARE else "different"
