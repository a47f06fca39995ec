"""Digests of what a shard or a release holds, whatever its format and wherever its shards are cut."""

from collections.abc import Iterable

from manifests.invariants import checksum
from manifests.schema import Shard, Spec, sha256


def shard_content(spec: Spec, first: int, digests: Iterable[str]) -> str:
    """From the digests of the episodes, which start at index `first`."""
    if spec.format_version == 1:
        return checksum("".join(digests).encode())
    return _sum(checksum(f"{index}:{digest}".encode()) for index, digest in enumerate(digests, first))


def release_content(spec: Spec, shards: Iterable[Shard]) -> str:
    contents = (shard.content for shard in shards)
    return sha256(("".join(contents) if spec.format_version == 1 else _sum(contents)).encode())


def _sum(digests: Iterable[str]) -> str:
    """A sum comes out the same however its terms are grouped into shards."""
    return f"{sum(int(digest, 16) for digest in digests) % 2**128:032x}"
