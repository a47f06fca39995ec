"""A table gives one result however it is saved, and a damaged file gives a message."""

import bz2
import csv
import gzip
import uuid
from datetime import date, time, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from factory.errors import FactoryError
from factory.study.tables import load_tables

TOWNS = ["Bern", "L'Aquila", "Rome, GA", 'The "Hague"', "Zürich"]  # sorted


def random_table(seed):
    """A frame, and the x and y that it stands for."""
    rng = np.random.default_rng(seed)
    rows = int(rng.integers(40, 80))
    size, count = rng.normal(0, 2000, rows).round(2), rng.integers(0, 9, rows)
    town, flag, day = rng.permutation(rows) % 5, rng.permutation(rows) % 2, rng.integers(0, 900, rows)
    y = np.sort(rng.permutation(rows) % 3) if seed % 2 else rng.normal(50, 20, rows).round(2)
    gaps = rng.random((2, rows)) < 0.1
    gaps[:, np.unique(town, return_index=True)[1]] = False
    frame = pd.DataFrame(
        {
            "size": np.where(gaps[0], np.nan, size),
            "count": count,
            "town": pd.Series(np.take(TOWNS, town)).mask(gaps[1]),
            "flag": flag == 1,
            "day": pd.Timestamp("2020") + pd.to_timedelta(day, unit="D"),
            "target": np.take(["high", "low", "none"], y) if seed % 2 else y,
        }
    )
    x = [frame["size"], count, np.where(gaps[1], np.nan, town), flag, (day - day.min()) * 86_400]
    return frame, np.column_stack(x).astype(np.float32), y.astype(np.int64 if seed % 2 else np.float32)


def as_r_writes(frame, **options):
    return frame.assign(flag=frame["flag"].map({True: "TRUE", False: "FALSE"})).to_csv(na_rep="NA", **options)


def as_arff(frame, quote="'", separator=","):
    def cell(value):
        text = str(value).replace(quote, "\\" + quote)
        return "?" if pd.isna(value) else text if isinstance(value, int | float) else quote + text + quote

    kinds = {"town": "{" + separator.join(map(cell, TOWNS[::-1])) + "}", "flag": "{True,False}"}
    kinds |= {"day": 'date "yyyy-MM-dd HH:mm:ss"', "count": "integer"}
    lines = ["@relation r"]
    for name, column in frame.items():
        lines.append(f"@attribute {name} {kinds.get(name, 'real' if column.dtype.kind in 'if' else 'string')}")
    rows = (separator.join(map(cell, row)) for row in frame.astype(object).itertuples(index=False))
    return "\n".join([*lines, "@data", *rows]).encode()


def in_parts(frame, folder, suffix):
    """As Spark saves it, with more parts than sort by their names alone."""
    folder.mkdir()
    for number, rows in enumerate(np.array_split(range(len(frame)), 11)):
        save = pd.DataFrame.to_parquet if "parquet" in suffix else pd.DataFrame.to_csv
        save(frame.iloc[rows], folder / f"part-{number}-9c1f-c000{suffix}", index=False)
    for name in ("_SUCCESS", ".part-0.crc", f"part-11-9c1f-c000{suffix}"):
        (folder / name).touch()


def with_ids(frame):
    return frame.set_axis(pd.Index(range(1, len(frame) + 1), name="Id")).reset_index()


AS_BYTES = {
    "comma.csv": lambda f: f.to_csv(index=False).encode(),
    "pandas.csv": lambda f: f.to_csv().encode(),
    "tabs.tsv": lambda f: f.to_csv(sep="\t", index=False, quoting=csv.QUOTE_ALL).encode(),
    "excel.csv": lambda f: f.to_csv(
        sep=";", decimal=",", date_format="%d.%m.%Y", index=False, lineterminator="\r\n"
    ).encode("utf-8-sig"),
    "r-csv.csv": lambda f: as_r_writes(f.set_axis(range(1, len(f) + 1))).encode(),
    "r-table.tsv": lambda f: as_r_writes(f, sep="\t", index_label=False).encode(),
    "ids.csv": lambda f: with_ids(f).to_csv(index=False).encode(),
    "gzip.csv.gz": lambda f: gzip.compress(f.to_csv().encode()),
    "zstd.csv.zst": lambda f: pa.compress(f.to_csv().encode(), "zstd", asbytes=True),
    "plain.parquet": lambda f: f.to_parquet(),
    "indexed.parquet": lambda f: f.set_axis(np.arange(len(f))[::-1] ** 2).to_parquet(),
    "named-index.parquet": lambda f: f.set_axis(pd.Index(np.arange(len(f)) ** 3, name="customer")).to_parquet(),
    "nullable.parquet": lambda f: with_ids(f).convert_dtypes().astype({"town": "category"}).to_parquet(),
    "all-text.parquet": lambda f: f.astype("string").to_parquet(),
    "packed.parquet.gz": lambda f: gzip.compress(f.to_parquet()),
    "weka.arff": as_arff,
    "spaced.arff": lambda f: as_arff(with_ids(f), quote='"', separator=", "),
    "bzip.arff.bz2": lambda f: bz2.compress(as_arff(f)),
}


@pytest.mark.parametrize("seed", range(6))
def test_a_table_gives_one_result_however_it_is_saved(tmp_path, seed):
    frame, x, y = random_table(seed)
    for name, save in AS_BYTES.items():
        (tmp_path / name).write_bytes(save(frame))
    in_parts(frame, tmp_path / "spark.parquet", ".snappy.parquet")
    in_parts(frame, tmp_path / "spark-csv", ".csv.gz")
    tables = load_tables(tmp_path)
    assert len(tables) == len(AS_BYTES) + 2
    for table in [*tables, *load_tables(tmp_path / "spark-csv")]:
        np.testing.assert_array_equal(table.x, x, err_msg=table.name, strict=True)
        np.testing.assert_array_equal(table.y, y, err_msg=table.name, strict=True)
        assert table.categorical.tolist() == [False, False, True, True, False], table.name
        assert table.n_classes == (3 if seed % 2 else 0), table.name


def test_the_folders_of_a_partitioned_table_are_its_columns(tmp_path):
    frame, x, y = random_table(1)
    frame.to_parquet(tmp_path / "parquet", partition_cols=["target"])
    for label, rows in frame.groupby("target"):
        (tmp_path / "csv" / f"target={label}").mkdir(parents=True)
        rows.drop(columns="target").to_csv(tmp_path / "csv" / f"target={label}" / "part-0.csv", index=False)
    tables = load_tables(tmp_path)
    assert [table.name for table in tables] == ["csv", "parquet"]
    for table in tables:
        np.testing.assert_array_equal(table.x, x)
        np.testing.assert_array_equal(table.y, y)


def test_a_fault_in_a_part_names_the_part(tmp_path):
    frame = random_table(1)[0]
    in_parts(frame, tmp_path / "table", ".csv")
    part = tmp_path / "table" / "part-3-9c1f-c000.csv"
    frame[:2].assign(size=["1.5", "#REF!"]).to_csv(part, index=False)
    with pytest.raises(FactoryError, match=f"line 3 of {part.name} has '#REF!'"):
        load_tables(tmp_path)
    frame[:2].rename(columns={"size": "area"}).to_csv(part, index=False)
    with pytest.raises(FactoryError, match=f"{part.name} and .* have different columns"):
        load_tables(tmp_path)


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        (pa.array([time(1), time(2)]), [0, 3600]),
        (pa.array([timedelta(1), timedelta(2)]), [0, 86_400]),
        (pa.array([date(9999, 12, 31), date(9999, 12, 30)]), [86_400, 0]),
        (pa.array([0, 10**9], pa.timestamp("ns", "Asia/Tokyo")), [0, 1]),
        (pa.array([Decimal("0.10"), None]), [np.float32(0.1), np.nan]),
        (pa.array(np.float16([0.5, np.inf])), [0.5, np.nan]),
        (pa.array([2**63, 0], pa.uint64()), [2**63, 0]),
        (pa.array([b"b", b"a"]), [1, 0]),
        (pa.array(["b", "a"], pa.string_view()), [1, 0]),
        (pa.array([uuid.UUID(int=2).bytes, uuid.UUID(int=2**127).bytes], pa.uuid()), [0, 1]),
        (pa.nulls(2), [np.nan, np.nan]),
        (pa.nulls(2, pa.string()), [np.nan, np.nan]),
        (pa.nulls(2, pa.bool_()), [np.nan, np.nan]),
        (pa.nulls(2, pa.date32()), [np.nan, np.nan]),
    ],
    ids=lambda value: str(getattr(value, "type", "")),
)
def test_every_flat_type_of_parquet_is_read(tmp_path, column, expected):
    pq.write_table(pa.table({"a": pa.concat_arrays([column] * 6), "target": [0, 1] * 6}), tmp_path / "table.parquet")
    np.testing.assert_array_equal(load_tables(tmp_path)[0].x[:2, 0], expected)


@pytest.mark.parametrize("name", ["excel.csv", "gzip.csv.gz", "zstd.csv.zst", "indexed.parquet", "spaced.arff"])
def test_a_damaged_file_is_read_or_refused_in_one_line(tmp_path, name):
    rng, whole, refusals = np.random.default_rng(0), AS_BYTES[name](random_table(1)[0]), []
    for trial in range(40):
        at = int(rng.integers(len(whole)) * rng.choice([0.1, 1]))
        rest = bytes(rng.choice(list(b"\"',;{}%\\\n\0 9-"), 2).tolist()) + whole[at + 2 :] if trial % 4 else b""
        (tmp_path / name).write_bytes(whole[:at] + rest)
        try:
            load_tables(tmp_path / name)
        except FactoryError as error:
            refusals.append(str(error))
    assert refusals and all(name in message and "\n" not in message for message in refusals)
