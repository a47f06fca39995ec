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


def decode_group(data: bytes | memoryview, index: ShardIndex, position: int, size: int) -> list[Episode]:
    """Raises ValueError where the index describes more than `data` holds. The arrays are aligned, writable copies."""
    group, at = index.groups[position], position * size
    x_at, y_at, bit_at, omega_at = group.x, group.y, group.missing, group.omega
    episodes = []
    for number, header in enumerate(index.headers[at : at + size], index.first + at):
        shape, cells = (header.rows, header.features), header.rows * header.features
        byte, bit = divmod(bit_at, 8)
        bits = np.unpackbits(np.frombuffer(data, np.uint8, (bit + cells + 7) // 8, byte), bitorder="little")
        omega_end = omega_at + 4 + int.from_bytes(data[omega_at : omega_at + 4], "little")
        episodes.append(
            Episode(
                index=number,
                x=np.frombuffer(data, np.uint8, 4 * cells, x_at).copy().view(np.float32).reshape(shape),
                y=np.frombuffer(data, np.float32, header.rows, y_at).astype(
                    np.int64 if header.n_classes else np.float32
                ),
                missing=bits[bit : bit + cells].view(np.bool_).reshape(shape),
                n_support=header.n_support,
                n_classes=header.n_classes,
                column_types=tuple(map(_TYPE_NAMES.__getitem__, header.column_types)),
                imputation=tuple(map(_IMPUTATION_NAMES.__getitem__, header.imputation)),
                attempt=header.attempt,
                omega_json=str(data[omega_at + 4 : omega_end], "utf-8"),
            )
        )
        bits_taken = cells + -cells % index.mask_padding
        x_at, y_at, bit_at, omega_at = x_at + 4 * cells, y_at + 4 * header.rows, bit_at + bits_taken, omega_end
    return episodes
