"""A shard as one Zarr v3 group: the episodes' values end to end in flat arrays, and their shapes in attributes."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import accumulate
from typing import Any

import numpy as np
import zarr
from zarr.codecs import Crc32cCodec
from zarr.storage import MemoryStore

from manifests.codecs import FILES, ZARR_ARRAYS, Encoded, Placement
from manifests.episode import Episode
from manifests.schema import Span

_CHUNKS = [FILES["zarr"].index(f"/{name}/c/0") for name in ZARR_ARRAYS]


def encode(groups: Iterable[list[Episode]]) -> Encoded:
    attributes: dict[str, list[Any]] = defaultdict(list)
    x, y, missing, omega = bytearray(), bytearray(), bytearray(), []
    placements, omega_end = [], 4  # a chunk of strings opens with their count
    for group in groups:
        starts = len(missing), len(y), omega_end
        for episode in group:
            x += np.ascontiguousarray(episode.x).data
            y += episode.y.astype(np.float32).data
            missing += np.ascontiguousarray(episode.missing).data
            omega.append(episode.omega_json)
            omega_end += 4 + len(episode.omega_json.encode())
            for name, value in _attributes(episode).items():
                attributes[name].append(value)
        placements.append(_placement(*zip(starts, (len(missing), len(y), omega_end), strict=True)))
    arrays = {
        "x": np.frombuffer(x, np.float32),
        "y": np.frombuffer(y, np.float32),
        "missing": np.packbits(np.frombuffer(missing, np.bool_), bitorder="little"),
        "omega": np.array(omega, dtype=np.dtypes.StringDType()),
    }
    return Encoded(_files(arrays, attributes), placements)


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


def _files(arrays: dict[str, Any], attributes: dict[str, Any]) -> list[memoryview]:
    stored: dict[str, Any] = {}
    root = zarr.create_group(MemoryStore(stored), attributes=dict(attributes))
    for name, values in arrays.items():
        # One uncompressed chunk keeps the values in order. It is written even if all zero, so its absence is damage.
        root.create_array(
            name,
            shape=values.shape,
            dtype=values.dtype,
            chunks=values.shape,
            compressors=Crc32cCodec(),
            config={"write_empty_chunks": True},
        )[:] = values
    return [stored[name[1:]].as_numpy_array().data.cast("B") for name in FILES["zarr"]]
