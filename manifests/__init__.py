"""The release format: episodes, manifests, shard codecs, storage and verification."""

from manifests.episode import Episode
from manifests.errors import ReleaseError

__all__ = ["Episode", "ReleaseError"]
