"""One row count in a step, so that no rank waits for another's long table."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from loaders.errors import LoaderError
from loaders.sources import EpisodeSource, Part, whole_and_indices
from manifests.release import uniform_batch_sizes


def row_block(sources: Sequence[EpisodeSource]) -> int:
    """How many consecutive episodes share a row count, in each of these sources."""
    return math.gcd(*map(_row_block, sources))


def has_row_blocks(sources: Sequence[EpisodeSource]) -> bool:
    """Whether some source's recipe asks for one row count in a step."""
    return any("row_block" in _shape(source) for source in sources)


def refuse_unequal_rows(sources: Sequence[EpisodeSource], batch_size: int, world_size: int, consumed: int) -> None:
    """Refuse steps that would hold several row counts, from the place where `consumed` episodes have been read."""
    ranges = {tuple(_shape(source).get("rows", ())) for source in sources}
    if len(ranges) == 1 and len(set(ranges.pop())) == 1:
        return  # every episode has the same rows
    shared, size = row_block(sources), batch_size * world_size
    if shared % size:
        is_cut = any(_row_block(source) < _row_block(whole_and_indices(source)[0]) for source in sources)
        mend = "Slice at a multiple of the row block" if is_cut else f"Make the episodes with shape.row_block={size}"
        raise LoaderError(
            f"a step of {size} episodes (batch size {batch_size} × world size {world_size}) cannot have one row count: "
            f"in {' and '.join(source.uri for source in sources)}, that holds for a global batch of "
            f"{', '.join(map(str, uniform_batch_sizes(shared)))}. {mend}, or pass same_rows=False"
        )
    if (consumed - consumed % batch_size) % size:
        raise LoaderError(
            f"steps of {size} episodes cannot have one row count after the {consumed:,} that this state has read: "
            f"resume at a global batch that divides {math.gcd(consumed, shared)}, or pass same_rows=False"
        )


def _row_block(source: EpisodeSource) -> int:
    if isinstance(source, Part) and source.by_shape is not None:
        return source.block  # its blocks are incomplete, and are rearranged
    first = int(whole_and_indices(source)[1][0])
    return math.gcd(first, math.lcm(source.block, _shape(source).get("row_block", 1)))


def _shape(source: EpisodeSource) -> Mapping[str, Any]:
    """The `shape` section of the source's recipe."""
    return getattr(whole_and_indices(source)[0], "shape_ranges", {})
