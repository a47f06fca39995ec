"""Names the episodes that a learner trains on."""

import hashlib
from itertools import islice
from typing import NamedTuple

from factory.errors import FactoryError
from factory.prior.shapes import ShapeRanges
from factory.study.presets import with_changes
from manifests import Release


class TrainingData(NamedTuple):
    """The first `n` of a release. A checkpoint resumes only on episodes of the same `digest`."""

    release: Release
    n: int
    digest: str


def first_episodes(release: Release, n: int | None = None) -> TrainingData:
    n = n or len(release)
    if n > len(release):
        raise FactoryError(f"{release.uri} has {len(release):,} episodes, fewer than the {n:,} asked for")
    return TrainingData(release, n, f"{release.digest}/{n}")


def shapes_of(release: Release) -> ShapeRanges:
    """The ranges that the release's recipe declares, and the defaults for any that it leaves out."""
    return with_changes(ShapeRanges(), **release.manifest.recipe.get("shape", {}))


def content_digest(release: Release, n: int) -> str:
    """A digest of all that training reads of the first `n` episodes. Recipes that yield the same ones share it."""
    order = min(release.ramp, n), release.block, release.shard_size, release.group_size
    digest = hashlib.sha256(repr((order, shapes_of(release).classes[1])).encode())
    for episode in islice(release, n):
        digest.update(repr((episode.x.shape, episode.n_support, episode.n_classes)).encode())
        digest.update(episode.x.tobytes() + episode.y.tobytes())
    return digest.hexdigest()
