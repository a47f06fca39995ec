"""Turns the bytes of a group back into episodes."""

import numpy as np

from manifests.episode import COLUMN_TYPES, IMPUTATIONS, Episode
from manifests.schema import Header, ShardIndex

_TYPE_DIGITS = {name: str(digit) for digit, name in enumerate(COLUMN_TYPES)}
_IMPUTATION_DIGITS = {name: str(digit) for digit, name in enumerate(IMPUTATIONS)}
_TYPE_NAMES = {digit: name for name, digit in _TYPE_DIGITS.items()}
_IMPUTATION_NAMES = {digit: name for name, digit in _IMPUTATION_DIGITS.items()}


def header_of(episode: Episode) -> Header:
    types = "".join(map(_TYPE_DIGITS.__getitem__, episode.column_types))
    imputation = "".join(map(_IMPUTATION_DIGITS.__getitem__, episode.imputation))
    rows, features = episode.x.shape
    return Header(
        rows, features, int(episode.n_support), int(episode.n_classes), int(episode.attempt), types, imputation
    )


def decode_group(data: bytes | memoryview, index: ShardIndex, position: int, group_size: int) -> list[Episode]:
    """Raises ValueError where the index describes more than `data` holds. The arrays are aligned, writable copies."""
    group, first = index.groups[position], position * group_size
    x_start, y_start, mask_start_bit, omega_start = group.x, group.y, group.missing, group.omega
    episodes = []
    for number, header in enumerate(index.headers[first : first + group_size], index.first + first):
        shape, cells = (header.rows, header.features), header.rows * header.features
        byte, bit = divmod(mask_start_bit, 8)
        bits = np.unpackbits(np.frombuffer(data, np.uint8, (bit + cells + 7) // 8, byte), bitorder="little")
        omega_end = omega_start + 4 + int.from_bytes(data[omega_start : omega_start + 4], "little")
        episodes.append(
            Episode(
                index=number,
                x=np.frombuffer(data, np.uint8, 4 * cells, x_start).copy().view(np.float32).reshape(shape),
                y=np.frombuffer(data, np.float32, header.rows, y_start).astype(
                    np.int64 if header.n_classes else np.float32
                ),
                missing=bits[bit : bit + cells].view(np.bool_).reshape(shape),
                n_support=header.n_support,
                n_classes=header.n_classes,
                column_types=tuple(map(_TYPE_NAMES.__getitem__, header.column_types)),
                imputation=tuple(map(_IMPUTATION_NAMES.__getitem__, header.imputation)),
                attempt=header.attempt,
                omega_json=str(data[omega_start + 4 : omega_end], "utf-8"),
            )
        )
        mask_start_bit += cells + -cells % index.mask_padding  # rounded up to a multiple of the padding
        x_start += 4 * cells
        y_start += 4 * header.rows
        omega_start = omega_end
    return episodes
