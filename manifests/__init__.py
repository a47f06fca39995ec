"""The release format: episodes, manifests, shard codecs, storage and verification."""

from manifests.episode import Episode
from manifests.errors import ReleaseError
from manifests.release import Release, open_release

__all__ = ["Episode", "Release", "ReleaseError", "open_release"]
