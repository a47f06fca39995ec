"""The other ways to read episodes, each at its best: an HDF5 dump, and pyarrow's own Parquet reader."""

from collections.abc import Iterator
from pathlib import Path

import h5py
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import torch
from pyarrow.fs import FileSystem, LocalFileSystem

from loaders import EpisodeLoader
from manifests import Release
from manifests.groups import StoredEpisode
from manifests.reader import read_document
from manifests.schema import ShardIndex
from manifests.versions import find_manifest

TABLE_COLUMNS = ["x", "y", "missing_bits"]


def write_lzf_dump(path: Path, dump: Path, batch_size: int) -> None:
    """TFM-Playground's layout: every table padded to the largest, in LZF chunks of one batch."""
    loader = EpisodeLoader(path, batch_size, shuffle=False)
    rows, features = np.max([batch.x.shape[1:] for batch in loader], axis=0)
    shapes = {"X": (rows, features), "y": (rows,), "num_datapoints": (), "num_features": (), "single_eval_pos": ()}
    with h5py.File(dump, "w") as file:
        datasets = [
            file.create_dataset(
                name,
                (len(loader) * batch_size, *shape),
                "f4" if shape else "i4",
                chunks=(batch_size, *shape),
                compression="lzf" if name == "X" else None,
            )
            for name, shape in shapes.items()
        ]
        for step, batch in enumerate(loader):
            values = batch.x, batch.y, batch.n_rows, batch.n_features, batch.n_support
            for dataset, value in zip(datasets, values, strict=True):
                dataset[(slice(step * batch_size, (step + 1) * batch_size), *map(slice, value.shape[1:]))] = value


def read_dump(dump: Path, batch_size: int) -> Iterator[tuple[torch.Tensor, torch.Tensor]]:
    """In stored order and unchecked, with datasets opened once, sizes read up front, and each chunk decoded once."""
    with h5py.File(dump) as file:
        x, y, rows, features = file["X"], file["y"], file["num_datapoints"][:], file["num_features"][:]
        for start in range(0, len(x), batch_size):
            batch = slice(start, start + batch_size)
            height = rows[batch].max()
            yield torch.from_numpy(x[batch, :height, : features[batch].max()]), torch.from_numpy(y[batch, :height])


class ArrowRelease(Release):
    """A Parquet release whose tables pyarrow reads, so that the loader's order, threads and stacking stay the same.

    Files and footers are opened beforehand, and so are our indexes, from which it takes the shapes. It reads only the
    three columns of the tables, and hands over views of their buffers.

    Args:
        location: The release's folder or URI.
        checked: Whether pyarrow checks each page's CRC-32, which is its way of checking what it reads.
        filesystem: pyarrow's own, for a URI.
    """

    def __init__(self, location: str | Path, checked: bool, filesystem: FileSystem | None = None) -> None:
        super().__init__(*find_manifest(location))
        root, shards = str(location).removeprefix("s3://"), self.manifest.shards
        self._options = {"page_checksum_verification": checked, "pre_buffer": self.remote}
        self._handles = [(filesystem or LocalFileSystem()).open_input_file(f"{root}/{shard.path}") for shard in shards]
        self._files = [pq.ParquetFile(handle, **self._options) for handle in self._handles]
        self._headers = [
            header
            for shard in shards
            for header in read_document(self.storage, shard.index_path, ShardIndex, shard.index_sha256).headers
        ]

    def read_stored(self, start: int, stop: int) -> list[StoredEpisode]:
        episodes = []
        for number in range(self.shard_of(start), self.shard_of(stop - 1) + 1):
            first, end = self.shard_starts[number : number + 2]
            low, high = max(start, first) - first, min(stop, end) - first
            groups = range(low // self.group_size, -(-high // self.group_size))
            table = self._file(number).read_row_groups(groups, TABLE_COLUMNS, use_threads=False)
            [batch], index = table.to_batches(), first + groups[0] * self.group_size
            episodes += self._episodes(batch, index)[max(start - index, 0) : stop - index]
        return episodes

    def _episodes(self, batch: pa.RecordBatch, first: int) -> list[StoredEpisode]:
        """A `StoredEpisode` holds offsets into one buffer, so this one spans the three columns. Nothing is copied."""
        columns = [column.buffers() for column in batch.columns]  # two for the lists, and two for their values
        low = min(values.address for *_, values in columns)
        high = max(values.address + values.size for *_, values in columns)
        data = memoryview(pa.foreign_buffer(low, high - low, base=batch))
        starts = [
            [values.address - low + 4 * offset for offset in memoryview(offsets).cast("i")[: len(batch)]]
            for _, offsets, _, values in columns
        ]
        return [
            StoredEpisode(index, *self._headers[index], "{}", data, x, y, 8 * missing)
            for index, (x, y, missing) in enumerate(zip(*starts, strict=True), first)
        ]

    def _file(self, number: int) -> pq.ParquetFile:
        """A reader that buffers ahead serves one thread, so each remote read wraps the open handle in its own."""
        file = self._files[number]
        return pq.ParquetFile(self._handles[number], metadata=file.metadata, **self._options) if self.remote else file
