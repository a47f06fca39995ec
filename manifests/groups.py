"""Finds the episodes in a group's bytes, and turns them back into arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray

from manifests.episode import COLUMN_TYPES, IMPUTATIONS, Episode
from manifests.schema import Header, ShardIndex

_TYPE_DIGITS = {name: str(digit) for digit, name in enumerate(COLUMN_TYPES)}
_IMPUTATION_DIGITS = {name: str(digit) for digit, name in enumerate(IMPUTATIONS)}
_TYPE_NAMES = {digit: name for name, digit in _TYPE_DIGITS.items()}
_IMPUTATION_NAMES = {digit: name for name, digit in _IMPUTATION_DIGITS.items()}
_LARGE_BYTES = 1 << 15


def header_of(episode: Episode) -> Header:
    types = "".join(map(_TYPE_DIGITS.__getitem__, episode.column_types))
    imputation = "".join(map(_IMPUTATION_DIGITS.__getitem__, episode.imputation))
    rows, features = episode.x.shape
    return Header(
        rows, features, int(episode.n_support), int(episode.n_classes), int(episode.attempt), types, imputation
    )


@dataclass(slots=True, eq=False)
class StoredEpisode:
    """An episode whose bytes have been checked, but not yet copied into arrays."""

    index: int
    rows: int  # from here to `imputation`, as in a `Header`
    features: int
    n_support: int
    n_classes: int
    attempt: int
    column_types: str
    imputation: str
    omega_json: str
    # Offsets, since a view of each part would be three more objects for the garbage collector to follow.
    data: memoryview
    x_start: int
    y_start: int
    mask_start_bit: int

    def decode(self) -> Episode:
        x, y, missing = decode_tables([self])
        return Episode(
            index=self.index,
            x=x[0],
            y=y[0],
            missing=missing[0],
            n_support=self.n_support,
            n_classes=self.n_classes,
            column_types=tuple(map(_TYPE_NAMES.__getitem__, self.column_types)),
            imputation=tuple(map(_IMPUTATION_NAMES.__getitem__, self.imputation)),
            attempt=self.attempt,
            omega_json=self.omega_json,
        )


def split_group(data: bytes | memoryview, index: ShardIndex, position: int, group_size: int) -> list[StoredEpisode]:
    """Raises ValueError where the index describes more than `data` holds."""
    view, first, padding = memoryview(data), position * group_size, index.mask_padding
    _, _, x_start, y_start, mask_start_bit, omega_start = index.groups[position]
    episodes, mask_end_bit = [], 0
    for number, header in enumerate(index.headers[first : first + group_size], index.first + first):
        rows, cells, text_start = header[0], header[0] * header[1], omega_start + 4
        omega_start = text_start + int.from_bytes(view[omega_start:text_start], "little")
        omega = str(view[text_start:omega_start], "utf-8")
        episodes.append(StoredEpisode(number, *header, omega, view, x_start, y_start, mask_start_bit))
        x_start, y_start, mask_end_bit = x_start + 4 * cells, y_start + 4 * rows, mask_start_bit + cells
        mask_start_bit = mask_end_bit + -cells % padding  # rounded up to a multiple of the padding
    if max(x_start, y_start, (mask_end_bit + 7) // 8, omega_start) > len(view):
        raise ValueError("the group ends before its episodes do")
    return episodes


def decode_group(data: bytes | memoryview, index: ShardIndex, position: int, group_size: int) -> list[Episode]:
    return [stored.decode() for stored in split_group(data, index, position, group_size)]


def decode_tables(episodes: Sequence[StoredEpisode]) -> tuple[NDArray[np.float32], NDArray[Any], NDArray[np.bool_]]:
    """x, y and missing of episodes with one shape and kind of task, stacked into aligned, writable copies."""
    rows, features, n_classes = episodes[0].rows, episodes[0].features, episodes[0].n_classes
    shape, cells = (len(episodes), rows, features), rows * features
    x_bytes, y_bytes = 4 * cells, 4 * rows
    x = np.ndarray(shape, np.float32, _joined([e.data[e.x_start : e.x_start + x_bytes] for e in episodes]))
    y = np.ndarray(shape[:2], np.float32, _joined([e.data[e.y_start : e.y_start + y_bytes] for e in episodes]))
    masks = [e.data[e.mask_start_bit // 8 : (e.mask_start_bit + cells + 7) // 8] for e in episodes]
    packed, first_bits = np.frombuffer(_joined(masks), np.uint8), [e.mask_start_bit % 8 for e in episodes]
    missing: Any
    if any(first_bits):  # in Zarr, where one mask follows another with no padding
        bits, starts = np.unpackbits(packed, bitorder="little").data, accumulate(map(len, masks), initial=0)
        firsts = [8 * start + bit for start, bit in zip(starts, first_bits, strict=False)]
        missing = _joined([bits[first : first + cells] for first in firsts])
    else:
        missing = np.unpackbits(packed.reshape(len(episodes), -1), axis=1, count=cells, bitorder="little")
    return x, y.astype(np.int64) if n_classes else y, np.ndarray(shape, np.bool_, missing)


def type_codes(episodes: Sequence[StoredEpisode]) -> NDArray[np.int64]:
    """[episodes, features]: each column's position in COLUMN_TYPES, for episodes of one width."""
    digits = np.frombuffer("".join([episode.column_types for episode in episodes]).encode(), np.uint8)
    return np.subtract(digits, ord("0"), dtype=np.int64).reshape(len(episodes), -1)


def _joined(parts: list[memoryview]) -> Any:
    """A writable copy. NumPy lets other threads run meanwhile, but that handover costs more than a small copy."""
    if len(parts[0]) < _LARGE_BYTES:
        return bytearray().join(parts)
    return np.concatenate([np.frombuffer(part, np.uint8) for part in parts])
