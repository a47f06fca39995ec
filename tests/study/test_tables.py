import csv
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from factory.errors import FactoryError
from factory.study.tables import load_tables

ROWS = 24
SIZE = [np.nan, *(1000.25 + 100 * row for row in range(1, ROWS))]
FRAME = pd.DataFrame({"size": SIZE, "town": ["Zürich", "Bern"] * 12, "target": ["yes", "None", "no"] * 8})
CLEAN = FRAME.to_csv(index=False)
ARFF = "% a comment\n@relation r\n@attribute size numeric\n@attribute town string\n@attribute target {yes, None, no}\n"


def load_text(tmp_path, text, name="table.csv", **options):
    (tmp_path / name).write_bytes(text.encode() if isinstance(text, str) else text)
    return load_tables(str(tmp_path / name), **options)[0]


def load_frame(tmp_path, frame, **options):
    return load_text(tmp_path, frame.to_parquet(), "table.parquet", **options)


def with_target(values):
    return pd.DataFrame({"a": range(3 * len(values) + 10)}).assign(target=lambda f: np.resize(list(values), len(f)))


def with_sizes(form, **options):
    return FRAME.assign(size=["", *map(form, SIZE[1:])]).to_csv(index=False, **options)


def assert_is_the_sample(table):
    np.testing.assert_array_equal(table.x, np.column_stack([SIZE, [1, 0] * 12]).astype(np.float32), strict=True)
    assert table.y.tolist() == [2, 0, 1] * 8
    assert (table.name, table.n_classes, table.categorical.tolist()) == ("table", 3, [False, True])


SAVED = {
    "clean": CLEAN,
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "tabs": FRAME.to_csv(index=False, sep="\t"),
    "decimal commas": FRAME.to_csv(index=False, sep=";", decimal=","),
    "points between thousands": with_sizes(lambda v: f"{v:_.2f}".replace(".", ",").replace("_", "."), sep=";"),
    "money": with_sizes("${:,.2f}".format),
    "all quoted": FRAME.to_csv(index=False, quoting=csv.QUOTE_ALL),
    "padded": CLEAN.replace(",", " , "),
    "a title and blank rows": "Sizes and the target,,\n\n" + CLEAN.replace("\n", "\n,,\n", 3),
    "trailing delimiters": CLEAN.replace("\n", ",\n"),
    "row numbers": FRAME.to_csv(),
    "row numbers saved again": FRAME.assign(**dict.fromkeys(["Unnamed: 0", "Unnamed: 0.1"], range(ROWS))).to_csv(),
    "an empty column between others": CLEAN.replace(",", ",,"),
    "capitals in the header": CLEAN.replace("target", "Target"),
    "decomposed accents": CLEAN.replace("ü", "u\u0308", 6),
    "an unlabelled row": CLEAN + "5.5,Bern,\n",
    **{f"missing as {mark}": FRAME.to_csv(index=False, na_rep=mark) for mark in ("?", "NA", "None", "-")},
}


@pytest.mark.parametrize("form", SAVED)
def test_a_csv_file_reads_the_same_however_it_was_saved(tmp_path, form):
    assert_is_the_sample(load_text(tmp_path, SAVED[form]))


def test_parquet_and_arff_read_as_csv_does(tmp_path):
    assert_is_the_sample(load_frame(tmp_path, FRAME))
    assert_is_the_sample(load_frame(tmp_path, FRAME.astype({"town": "category", "size": "Float64"}).set_axis(SIZE)))
    assert_is_the_sample(load_frame(tmp_path, FRAME.reset_index(names="Unnamed: 0")))
    data = FRAME.to_csv(index=False, header=False, na_rep="?")
    assert_is_the_sample(load_text(tmp_path, f"{ARFF}@data\n{data}", "table.arff"))


def test_dates_and_decimals_in_parquet_are_numbers(tmp_path):
    frame = FRAME.assign(size=[Decimal(row) / 4 for row in range(ROWS)], town=pd.date_range("2020", periods=ROWS).date)
    table = load_frame(tmp_path, frame)
    assert table.x[2].tolist() == [0.5, 2 * 86_400] and not table.categorical.any()


def test_categories_that_resemble_each_other_or_numbers_stay_categories(tmp_path):
    frame = FRAME.assign(size=["10", "2", "3", "5more"] * 6, target=["hid", "hId"] * 12)
    table = load_text(tmp_path, frame.to_csv(index=False))
    assert table.x[:4, 0].tolist() == [2, 0, 1, 3] and table.categorical.all() and table.n_classes == 2


@given(st.lists(st.floats(width=32, allow_nan=False, allow_infinity=False), min_size=ROWS, max_size=ROWS))
def test_numbers_survive_a_csv_file(tmp_path_factory, numbers):
    table = load_text(tmp_path_factory.mktemp("csv"), FRAME.assign(size=numbers).to_csv(index=False))
    assert table.x[:, 0].tolist() == numbers


def test_a_column_that_shows_its_decimal_mark_settles_the_others(tmp_path):
    table = load_text(tmp_path, "a;b;target\n" + "1.250;0,5;x\n900;2,5;y\n" * 6)
    assert table.x[:2].tolist() == [[1250, 0.5], [900, 2.5]]


@pytest.mark.parametrize(
    ("values", "n_classes"),
    [
        ([True, False], 2),
        ([2, 4], 2),
        ([0, 1, 2], 3),
        ([1.0, 2.0, 3.0, 4.0], 4),
        ([-1, 0, 1], 3),
        (["3", "4", "5", "6", "7", "8"], 6),
        (range(3, 9), 0),
        (range(0, 90, 3), 0),
        ([0.5, 1.5, 2.25], 0),
    ],
)
def test_the_task_follows_from_the_target(tmp_path, values, n_classes):
    table = load_frame(tmp_path, with_target(values))
    assert table.n_classes == n_classes
    assert table.y.dtype == (np.int64 if n_classes else np.float32)


@pytest.mark.parametrize("values", [[1, 2, 3, 5, 6, 7], [10, 20, 30], range(1, 27)])
def test_an_ambiguous_target_needs_the_option(tmp_path, values):
    with pytest.raises(FactoryError, match=r"could be classes or a quantity.*--target-kind"):
        load_frame(tmp_path, with_target(values))
    assert load_frame(tmp_path, with_target(values), target_kind="classes").n_classes == len(values)
    assert load_frame(tmp_path, with_target(values), target_kind="quantity").y[: len(values)].tolist() == list(values)


REFUSED = {
    "not UTF-8": ("table.csv", CLEAN.encode("cp1252")),
    "no header": ("table.csv", ""),
    "0 rows with a target": ("table.csv", "a,target\n"),
    "no column 'target'.*--target": ("table.csv", CLEAN.replace("target", "label")),
    "2 columns are named 'target'": ("table.csv", CLEAN.replace("size", "target")),
    "column 'size' holds numbers, but line 3 has '#DIV/0!'": ("table.csv", CLEAN.replace("1100.25", "#DIV/0!")),
    "line 26 has 2 cells": ("table.csv", CLEAN + "7.5,Be"),
    "line 26 repeats the header": ("table.csv", CLEAN + CLEAN),
    "'1,250' on line 2 of column 'a' could be 1250 or 1.25": ("table.csv", "a;target\n" + "1,250;x\n900;y\n" * 6),
    "'bern' on line 3 of column 'town' could be 'Bern'": ("table.csv", CLEAN.replace("Bern", "bern", 1)),
    "'yes.' on line 2 of column 'target' could be 'yes'": ("table.csv", CLEAN.replace("yes", "yes.", 3)),
    "mixes units: it has '50%' on line 2 and '0.6' on line 3": ("table.csv", "a,target\n" + "50%,x\n0.6,y\n" * 6),
    r"mixes units: it has '\$5' on line 2 and '¥600'": ("table.csv", "a,target\n" + "$5,x\n¥600,y\n" * 6),
    "holds numbers, but line 3 has '1100.25 kg'": ("table.csv", with_sizes("{} kg".format)),
    "holds numbers, but line 3 has '1100€25'": ("table.csv", CLEAN.replace("1100.25", "1100€25")),
    "'1.250' on line 2 of column 'a' could be 1.25 or 1250": ("table.tsv", "a\ttarget\n" + "1.250\tx\n900\ty\n" * 6),
    "column 2 has values but no name": ("table.csv", CLEAN.replace("town", "")),
    "only one value": ("table.csv", FRAME.assign(target="yes").to_csv()),
    "too large for float32": ("table.csv", FRAME.assign(size=1e60).to_csv()),
    "300 classes": ("table.csv", with_target([f"id{n}" for n in range(300)]).to_csv()),
    "not one value a row": ("table.parquet", FRAME.assign(size=[[1]] * ROWS).to_parquet()),
    "Parquet": ("table.parquet", FRAME.to_parquet()[:-20]),
    "line 7": ("table.arff", ARFF + "@data\n1,Bern,maybe\n"),
    "ends in none of": ("table.xlsx", CLEAN),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_a_file_that_cannot_be_read_for_sure_is_refused_in_one_line(tmp_path, cause):
    name, content = REFUSED[cause]
    with pytest.raises(FactoryError, match=f"{name}: .*{cause}") as caught:
        load_text(tmp_path, content, name)
    assert "\n" not in str(caught.value)


def test_a_folder_gives_its_tables_in_order_of_name(tmp_path):
    with pytest.raises(FactoryError, match="holds no table"):
        load_tables(str(tmp_path))
    for name in ("b.CSV", "a.csv", "._a.csv", "README.md"):
        (tmp_path / name).write_text(CLEAN, encoding="utf-8")
    assert [(table.name, table.n_classes) for table in load_tables(str(tmp_path), "town")] == [("a", 2), ("b", 2)]
    with pytest.raises(FactoryError, match="2 of the real tables are named 'a'"):
        load_tables([str(tmp_path), str(tmp_path / "a.csv")])
    with pytest.raises(FactoryError, match="no file or folder"):
        load_tables(str(tmp_path / "absent"))


def test_the_bundled_tables_cover_both_tasks():
    assert [table.n_classes for table in load_tables(None)] == [2, 10, 3, 3, 0]


def test_a_symbol_that_the_whole_column_shares_is_dropped(tmp_path):
    table = load_text(tmp_path, "a,b,c,target\n" + "-$1.5,12 %,3€,x\n$ 2,-7%,,y\n" * 6)
    np.testing.assert_array_equal(table.x[:2], [[-1.5, 12, 3], [2, -7, np.nan]])
