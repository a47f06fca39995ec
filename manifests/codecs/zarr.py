"""A shard as one Zarr v3 group: the episodes' values end to end in flat arrays, and their shapes in attributes."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import accumulate
from typing import Any

import google_crc32c
import numpy as np
import zarr
from numpy.typing import NDArray
from zarr.codecs import Crc32cCodec
from zarr.storage import MemoryStore

from manifests.codecs import FILES, ZARR_ARRAYS, Encoded, Placement
from manifests.episode import Episode
from manifests.schema import Span
from manifests.spool import Spool

_CHUNKS = [FILES["zarr"].index(f"/{name}/c/0") for name in ZARR_ARRAYS]


class _Chunk:
    """An array's one chunk: its values, and then their CRC32C. Zarr itself would need them all in memory."""

    def __init__(self, dtype: type[np.generic]) -> None:
        self.dtype, self.length, self._file, self._crc = dtype, 0, Spool(), 0

    def extend(self, values: NDArray[Any]) -> None:
        data = values.astype(self.dtype, copy=False).tobytes()
        self._file.write(data)
        self.length, self._crc = self.length + values.size, google_crc32c.extend(self._crc, data)

    def finish(self) -> Spool:
        self._file.write(self._crc.to_bytes(4, "little"))
        return self._file


def encode(groups: Iterable[list[Episode]]) -> Encoded:
    attributes: dict[str, list[Any]] = defaultdict(list)
    x, y, missing, omega = _Chunk(np.float32), _Chunk(np.float32), _Chunk(np.uint8), []
    unpacked = np.zeros(0, np.bool_)  # the mask's last bits, too few for a byte
    placements, omega_end = [], 4  # a chunk of strings opens with their count
    for group in groups:
        starts = x.length, 4 * y.length, omega_end
        for episode in group:
            x.extend(episode.x)
            y.extend(episode.y)
            omega.append(episode.omega_json)
            omega_end += 4 + len(episode.omega_json.encode())
            for name, value in _attributes(episode).items():
                attributes[name].append(value)
        bits = np.concatenate([unpacked, *(episode.missing for episode in group)], axis=None)
        whole_bytes, unpacked = np.split(bits, [len(bits) // 8 * 8])
        missing.extend(np.packbits(whole_bytes, bitorder="little"))
        placements.append(_placement(*zip(starts, (x.length, 4 * y.length, omega_end), strict=True)))
    missing.extend(np.packbits(unpacked, bitorder="little"))
    return Encoded(_files({"x": x, "y": y, "missing": missing}, omega, attributes), placements)


def _attributes(episode: Episode) -> dict[str, Any]:
    rows, features = episode.x.shape
    return {
        "index": int(episode.index),
        "n_rows": rows,
        "n_features": features,
        "n_support": int(episode.n_support),
        "n_classes": int(episode.n_classes),
        "attempt": int(episode.attempt),
        "column_types": ",".join(episode.column_types),
        "imputation": ",".join(episode.imputation),
    }


def _placement(cells: tuple[int, int], y: tuple[int, int], omega: tuple[int, int]) -> Placement:
    extents = [(4 * cells[0], 4 * cells[1]), y, (cells[0] // 8, -(-cells[1] // 8)), omega]
    y_start, missing_start, omega_start, _ = accumulate(stop - start for start, stop in extents)
    spans = [Span(file, *extent) for file, extent in zip(_CHUNKS, extents, strict=True)]
    return Placement(spans, 0, y_start, 8 * missing_start + cells[0] % 8, omega_start)


def _files(chunks: dict[str, _Chunk], omega: list[str], attributes: dict[str, Any]) -> list[Spool]:
    stored: dict[str, Any] = {}
    root = zarr.create_group(MemoryStore(stored), attributes=dict(attributes))

    def create_array(name: str, length: int, dtype: Any) -> Any:
        # One uncompressed chunk keeps the values in order.
        return root.create_array(name, shape=(length,), dtype=dtype, chunks=(length,), compressors=Crc32cCodec())

    for name, chunk in chunks.items():
        create_array(name, chunk.length, chunk.dtype)
    strings = np.array(omega, dtype=np.dtypes.StringDType())
    create_array("omega", len(strings), strings.dtype)[:] = strings
    files = {f"/{key}": Spool(value.to_bytes()) for key, value in stored.items()}
    files |= {f"/{name}/c/0": chunk.finish() for name, chunk in chunks.items()}
    return [files[name] for name in FILES["zarr"]]
