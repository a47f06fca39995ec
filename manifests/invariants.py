"""What is true of every stored episode, and the digest of its content."""

import numpy as np
import xxhash

from manifests.episode import COLUMN_TYPES, IMPUTATIONS, Episode

_TYPES, _IMPUTATIONS = frozenset(COLUMN_TYPES), frozenset(IMPUTATIONS)


def violation(episode: Episode) -> str | None:
    """The first invariant that an episode breaks, if any."""
    x, y, missing = episode.x, episode.y, episode.missing
    # On a small table, counting and argmax take a fraction of the time of any, all and max.
    if x.ndim != 2 or x.dtype != np.float32 or not x.size:
        return "x is not a float32 table"
    rows, features = x.shape
    if y.shape != (rows,) or y.dtype != (np.int64 if episode.n_classes else np.float32):
        return "y is not one int64 class or one float32 target per row"
    if missing.shape != x.shape or missing.dtype != np.bool_:
        return "missing is not a boolean mask over x"
    if not 0 < episode.n_support < rows:
        return "the support or the query is empty"
    if np.count_nonzero(np.isfinite(x)) < x.size:
        return "x is not finite"
    if episode.n_classes and (episode.n_classes < 2 or y[y.argmin()] < 0 or y[y.argmax()] >= episode.n_classes):
        return "y is outside 0..n_classes-1"
    if not episode.n_classes and not np.isfinite(y).all():
        return "y is not finite"
    if len(episode.column_types) != features or not _TYPES.issuperset(episode.column_types):
        return "column_types is not one known type per feature"
    if len(episode.imputation) != features or not _IMPUTATIONS.issuperset(episode.imputation):
        return "imputation is not one known method per feature"
    if np.count_nonzero(missing):
        not_imputed = bytes([method == "none" for method in episode.imputation])
        if np.count_nonzero(missing.reshape(-1) & np.frombuffer(not_imputed * rows, np.bool_)):
            return "a column has missing cells but no imputation"
    return None


def content_digest(episode: Episode) -> str:
    """Equal for equal tables, whatever their index, format or shard."""
    header = (*episode.x.shape, episode.n_support, episode.n_classes, *episode.column_types, *episode.imputation)
    digest = xxhash.xxh3_128(" ".join(map(str, header)).encode())
    for array in (episode.x, episode.y, episode.missing):
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()


def checksum(data: bytes | memoryview) -> str:
    return xxhash.xxh3_128_hexdigest(data)
