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
    header: Header
    x: memoryview
    y: memoryview
    missing: memoryview
    first_bit: int  # where the mask starts in its first byte
    omega_json: str

    def decode(self) -> Episode:
        header, (x, y, missing) = self.header, decode_tables([self])
        return Episode(
            index=self.index,
            x=x[0],
            y=y[0],
            missing=missing[0],
            n_support=header.n_support,
            n_classes=header.n_classes,
            column_types=tuple(map(_TYPE_NAMES.__getitem__, header.column_types)),
            imputation=tuple(map(_IMPUTATION_NAMES.__getitem__, header.imputation)),
            attempt=header.attempt,
            omega_json=self.omega_json,
        )


def split_group(data: bytes | memoryview, index: ShardIndex, position: int, group_size: int) -> list[StoredEpisode]:
    """Raises ValueError where the index describes more than `data` holds."""
    view, first, padding = memoryview(data), position * group_size, index.mask_padding
    _, _, x_start, y_start, mask_start_bit, omega_start = index.groups[position]
    episodes, mask_end = [], 0
    for number, header in enumerate(index.headers[first : first + group_size], index.first + first):
        rows = header.rows
        cells = rows * header.features
        x_end, y_end, mask_end = x_start + 4 * cells, y_start + 4 * rows, (mask_start_bit + cells + 7) // 8
        omega_end = omega_start + 4 + int.from_bytes(view[omega_start : omega_start + 4], "little")
        x, y, mask = view[x_start:x_end], view[y_start:y_end], view[mask_start_bit // 8 : mask_end]
        omega = str(view[omega_start + 4 : omega_end], "utf-8")
        episodes.append(StoredEpisode(number, header, x, y, mask, mask_start_bit % 8, omega))
        x_start, y_start, omega_start = x_end, y_end, omega_end
        mask_start_bit += cells + -cells % padding  # rounded up to a multiple of the padding
    if max(x_start, y_start, mask_end, omega_start) > len(view):
        raise ValueError("the group ends before its episodes do")
    return episodes


def decode_group(data: bytes | memoryview, index: ShardIndex, position: int, group_size: int) -> list[Episode]:
    return [stored.decode() for stored in split_group(data, index, position, group_size)]


def decode_tables(episodes: Sequence[StoredEpisode]) -> tuple[NDArray[np.float32], NDArray[Any], NDArray[np.bool_]]:
    """x, y and missing of episodes with one shape and kind of task, stacked into aligned, writable copies."""
    header = episodes[0].header
    shape, cells = (len(episodes), header.rows, header.features), header.rows * header.features
    x = np.ndarray(shape, np.float32, _joined([episode.x for episode in episodes]))
    y = np.ndarray(shape[:2], np.float32, _joined([episode.y for episode in episodes]))
    masks = [episode.missing for episode in episodes]
    packed, first_bits = np.frombuffer(_joined(masks), np.uint8), [episode.first_bit for episode in episodes]
    missing: Any
    if any(first_bits):  # in Zarr, where one mask follows another with no padding
        bits, starts = np.unpackbits(packed, bitorder="little").data, accumulate(map(len, masks), initial=0)
        firsts = [8 * start + bit for start, bit in zip(starts, first_bits, strict=False)]
        missing = _joined([bits[first : first + cells] for first in firsts])
    else:
        missing = np.unpackbits(packed.reshape(len(episodes), -1), axis=1, count=cells, bitorder="little")
    return x, y.astype(np.int64) if header.n_classes else y, np.ndarray(shape, np.bool_, missing)


def type_codes(episodes: Sequence[StoredEpisode]) -> NDArray[np.int64]:
    """[episodes, features]: each column's position in COLUMN_TYPES, for episodes of one width."""
    digits = np.frombuffer("".join([episode.header.column_types for episode in episodes]).encode(), np.uint8)
    return np.subtract(digits, ord("0"), dtype=np.int64).reshape(len(episodes), -1)


def _joined(parts: list[memoryview]) -> Any:
    """A writable copy. NumPy lets other threads run meanwhile, but that handover costs more than a small copy."""
    if len(parts[0]) < _LARGE_BYTES:
        return bytearray().join(parts)
    return np.concatenate([np.frombuffer(part, np.uint8) for part in parts])
