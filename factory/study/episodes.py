"""Names the episodes that a learner trains on."""

import hashlib
from itertools import islice
from typing import NamedTuple

from factory.errors import FactoryError
from manifests import Release


class Episodes(NamedTuple):
    """The first `n` of a release. A checkpoint resumes only on episodes of the same `digest`."""

    release: Release
    n: int
    digest: str


def first_episodes(release: Release, n: int | None = None) -> Episodes:
    n = n or len(release)
    if n > len(release):
        raise FactoryError(f"{release.uri} has {len(release):,} episodes, fewer than the {n:,} asked for")
    return Episodes(release, n, f"{release.digest}/{n}")


def max_classes(release: Release) -> int:
    return release.manifest.recipe["shape"]["classes"][1]


def content_digest(release: Release, n: int) -> str:
    """A digest of all that training reads of the first `n` episodes. Recipes that yield the same ones share it."""
    layout = release.ordered, release.block, release.shard_size, release.group_size, max_classes(release)
    digest = hashlib.sha256(repr(layout).encode())
    for episode in islice(release, n):
        digest.update(repr((episode.x.shape, episode.n_support, episode.n_classes)).encode())
        digest.update(episode.x.tobytes() + episode.y.tobytes())
    return digest.hexdigest()
