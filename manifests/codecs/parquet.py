"""A shard as one Parquet file: one row per episode, and one row group per group."""

from collections.abc import Iterable, Iterator
from itertools import accumulate, groupby
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from manifests.codecs import Encoded, Placement
from manifests.episode import Episode
from manifests.schema import Span
from manifests.spool import Spool


def _list_of(element: pa.DataType) -> pa.DataType:
    return pa.list_(pa.field("element", element, nullable=False))


_COLUMNS = {
    "index": pa.int64(),
    "n_rows": pa.int32(),
    "n_features": pa.int32(),
    "n_support": pa.int32(),
    "n_classes": pa.int32(),
    "attempt": pa.int32(),
    "column_types": _list_of(pa.string()),
    "imputation": _list_of(pa.string()),
    "x": _list_of(pa.float32()),
    "y": _list_of(pa.float32()),
    "missing_bits": _list_of(pa.uint32()),  # a list of booleans takes longer to write than x does
    "omega": pa.string(),
}
SCHEMA = pa.schema([pa.field(name, kind, nullable=False) for name, kind in _COLUMNS.items()])
_VALUES = [SCHEMA.get_field_index(name) for name in ("x", "y", "missing_bits", "omega")]
_ONE_PAGE = 1 << 30
_WORD_BITS = 32
_BATCH_CELLS = 1 << 16
_BUFFER_BYTES = 1 << 16


def encode(groups: Iterable[list[Episode]]) -> Encoded:
    file, lengths = Spool(), list[list[int]]()
    sink = pa.BufferedOutputStream(pa.PythonFile(file, "w"), _BUFFER_BYTES)  # Arrow writes dozens of pieces per group
    # Left plain and in one page, a column's values are the last bytes of its chunk, and need no decoding.
    with pq.ParquetWriter(
        sink,
        SCHEMA,
        compression="none",
        use_dictionary=["column_types.list.element", "imputation.list.element"],
        column_encoding=dict.fromkeys(
            ["x.list.element", "y.list.element", "missing_bits.list.element", "omega"], "PLAIN"
        ),
        data_page_version="1.0",
        write_statistics=["index", "n_rows", "n_features", "n_classes"],
        data_page_size=_ONE_PAGE,
        write_batch_size=_ONE_PAGE,
        write_page_checksum=True,
        write_page_index=True,
    ) as writer:
        for run in _runs(groups):
            writer.write_batch(_batch([episode for group in run for episode in group]), len(run[0]))
            lengths += map(_value_bytes, run)
    sink.close()
    return Encoded([file], _placements(_footer(file), lengths), _WORD_BITS)


def _runs(groups: Iterable[list[Episode]]) -> Iterator[list[list[Episode]]]:
    """Small groups of one size share a batch, since making one takes longer than writing it."""
    for _, alike in groupby(groups, len):
        run, cells = [], 0
        for group in alike:
            run.append(group)
            if (cells := cells + sum(episode.x.size for episode in group)) >= _BATCH_CELLS:
                yield run
                run, cells = [], 0
        if run:
            yield run


def _footer(file: Spool) -> pq.FileMetaData:
    """A Parquet file ends with its footer, the footer's length and "PAR1"."""
    length = int.from_bytes(file.read(file.size - 8, file.size - 4), "little")
    return pq.read_metadata(pa.BufferReader(file.read(file.size - 8 - length, file.size)))


def _batch(group: list[Episode]) -> pa.RecordBatch:
    numbers = np.array([(e.index, *e.x.shape, e.n_support, e.n_classes, e.attempt) for e in group]).T
    masks = [_mask_words(e.missing) for e in group]
    cells = group[0].x.ravel() if len(group) == 1 else np.concatenate([e.x for e in group], axis=None)
    columns = [
        _flat(numbers[0].copy(), pa.int64()),
        *(_flat(column.astype(np.int32), pa.int32()) for column in numbers[1:]),
        _lists("column_types", numbers[2], _strings([name for e in group for name in e.column_types])),
        _lists("imputation", numbers[2], _strings([name for e in group for name in e.imputation])),
        _lists("x", numbers[1] * numbers[2], _flat(cells, pa.float32())),
        _lists("y", numbers[1], _flat(np.concatenate([e.y for e in group], dtype=np.float32), pa.float32())),
        _lists("missing_bits", map(len, masks), _flat(np.concatenate(masks), pa.uint32())),
        _strings([e.omega_json for e in group]),
    ]
    return pa.RecordBatch.from_arrays(columns, schema=SCHEMA)


# Arrays are made from buffers because `pa.array` imports pandas, which costs every worker time and memory.
def _flat(values: NDArray[Any], kind: pa.DataType) -> pa.Array:
    return pa.Array.from_buffers(kind, len(values), [None, pa.py_buffer(values)])


def _mask_words(mask: NDArray[np.bool_]) -> NDArray[np.uint32]:
    packed = np.packbits(mask, bitorder="little").tobytes()
    return np.frombuffer(packed + bytes(-len(packed) % 4), np.uint32)


def _strings(values: list[str]) -> pa.Array:
    text = "".join(values)
    lengths = map(len, values) if text.isascii() else (len(value.encode()) for value in values)
    return pa.Array.from_buffers(pa.string(), len(values), [None, _offsets(lengths), pa.py_buffer(text.encode())])


def _lists(column: str, lengths: Iterable[int], values: pa.Array) -> pa.Array:
    offsets = _offsets(lengths)
    return pa.Array.from_buffers(_COLUMNS[column], offsets.size // 4 - 1, [None, offsets], children=[values])


def _offsets(lengths: Iterable[int]) -> pa.Buffer:
    return pa.py_buffer(np.fromiter(accumulate(lengths, initial=0), np.int32))


def _value_bytes(group: list[Episode]) -> list[int]:
    cells, rows = sum(e.x.size for e in group), sum(len(e.y) for e in group)
    words = sum(-(-e.x.size // _WORD_BITS) for e in group)
    return [4 * cells, 4 * rows, 4 * words, sum(4 + len(e.omega_json.encode()) for e in group)]


def _placements(footer: pq.FileMetaData, lengths: list[list[int]]) -> list[Placement]:
    placements, start = [], 0
    for number, group_lengths in enumerate(lengths):
        chunks = map(footer.row_group(number).column, _VALUES)
        ends = [chunk.data_page_offset + chunk.total_compressed_size for chunk in chunks]
        x, y, missing, omega = (end - length - start for end, length in zip(ends, group_lengths, strict=True))
        placements.append(Placement([Span(0, start, ends[-1])], x, y, 8 * missing, omega))
        start = ends[-1]
    return placements
