import csv
import gzip
from decimal import Decimal

import click
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import StratifiedKFold, cross_val_score

from factory.cli.table_options import table_options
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
    return pd.DataFrame({"a": np.arange(3 * len(values) + 10) / 2}).assign(
        target=lambda f: np.resize(list(values), len(f))
    )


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
    "a stray spelling": CLEAN.replace("Bern", "bern", 1).replace("yes", "YES", 3),
    "a name that wraps": CLEAN.replace("town", '"home\ntown"', 1),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "a note below": CLEAN + "Source: the town hall,,\n",
    "a total": CLEAN + f"{np.nansum(SIZE)},Total,24\n",
    "a total and an average": CLEAN + f"{np.nansum(SIZE)},Grand total:,\n{np.nanmean(SIZE):.1f},Average,8\n",
    "an unlabelled row": CLEAN + "5.5,Bern,\n",
    **{f"missing as {mark}": FRAME.to_csv(index=False, na_rep=mark) for mark in ("?", "NA", "None", "-", "-Infinity")},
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


def test_categories_of_pandas_that_are_numbers_stay_categories(tmp_path):
    table = load_frame(
        tmp_path, pd.DataFrame({"zip": [10115, 80331] * 12, "target": [*range(3, 9)] * 4}, dtype="category")
    )
    assert (table.x[:2, 0].tolist(), table.categorical.tolist(), table.n_classes) == ([0, 1], [True], 6)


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
    "Row #26: Expected 3 columns, got 2: 7.5,Be": ("table.csv", CLEAN + "7.5,Be"),
    "line 26 repeats the header": ("table.csv", CLEAN + CLEAN),
    "'1,250' on line 2 of column 'a' could be 1250 or 1.25": ("table.csv", "a;target\n" + "1,250;x\n900;y\n" * 6),
    "'m' on line 3 of column 'town' could be 'M'": ("table.csv", CLEAN.replace("Bern", "m", 1).replace("Bern", "M")),
    "'NA' on line 3 of column 'target' could be a class or a missing label": (
        "table.csv",
        "a,target\n" + "NA,EU\n0.5,NA\n1.5,AS\n" * 6,
    ),
    "'NA' on line 2 .* rename the class": ("table.csv", "a,target\n" + "0.5,NA\n1.5,EMEA\n2.5,APAC\n" * 6),
    "'01/02/2024' on line 2 of column 'a' could be 2024-02-01 or 2024-01-02": (
        "table.csv",
        "a,target\n" + "01/02/2024,x\n03/04/2024,y\n" * 6,
    ),
    "'2024-02-30' on line 3 of column 'a' is no date": ("table.csv", "a,target\n" + "2024-02-01,x\n2024-02-30,y\n" * 6),
    r"line 2 has '\(9.50\)'": ("table.csv", with_target(["(9.50)", "1.50", "2.50"]).to_csv()),
    "Row #2: Expected 2 columns, got 3": ("table.csv", "a,target\n" + "1,5,x\n2,25,y\n" * 6),
    "line 2 has '40kg': move the unit": ("table.csv", with_target([f"{n}kg" for n in range(40, 80)]).to_csv()),
    "line 3 opens a quote": ("table.csv", CLEAN.replace(",None", ',"None', 1)),
    "line 6 has '#REF!'": ("table.csv", CLEAN.replace("Zürich", '"Zü\nrich"', 1).replace("1200.25", " \n#REF!")),
    "holds numbers, but line 3 has 'USD 1100.25'": ("table.csv", with_sizes("USD {}".format)),
    "holds numbers, but row 2 has '1100.25 kg'": (
        "table.parquet",
        FRAME.assign(size=[None, *map("{} kg".format, SIZE[1:])]).to_parquet(),
    ),
    "24 different texts in 24 rows": ("table.csv", FRAME.assign(target=[f"up to {n}" for n in range(ROWS)]).to_csv()),
    "identifier 'Id', which --keep-column": ("table.csv", "Id,target\n" + "".join(f"{n},{n % 2}\n" for n in range(20))),
    "'1,5' on line 7 of column 'size' is not a number": ("table.arff", ARFF + "@data\n'1,5',Bern,no\n"),
    "Row #8: Expected 3 columns, got 2": ("table.arff", ARFF + "@data\n% none\n1,Bern\n"),
    "line 4 is no numeric, nominal, string or date": ("table.arff", ARFF.replace("string", "relational") + "@data"),
    "no @data": ("table.arff", ARFF),
    "Truncated": ("table.csv.gz", gzip.compress(CLEAN.encode())[:-30]),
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
    "not one value per row": ("table.parquet", FRAME.assign(size=[[1]] * ROWS).to_parquet()),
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


NOISE = pd.DataFrame({"a": np.random.default_rng(0).normal(size=300), "target": np.repeat(["no", "yes"], 150)})
SCATTERED = np.sort(np.random.default_rng(1).choice(10**8, 300, replace=False))
IDENTIFIERS = {
    "Id": range(1, 301),
    "X": range(300),
    "passenger": range(892, 1192),
    "shuffled": np.random.default_rng(2).permutation(300),
    "filtered": np.sort(np.random.default_rng(3).choice(1500, 300, replace=False)),
    "saved as floats": np.arange(300.0),
    "padded": [f"{n:05}" for n in range(300)],
    "case": [f"P-{n}" for n in range(300)],
    "CustomerID": SCATTERED,
    "account no.": SCATTERED,
    "patient_id": np.repeat(SCATTERED[:60], 5),
    "invoice_id": ["C7", *map(str, SCATTERED[1:])],
    "stacked": [*range(1, 201), *range(1, 101)],
    "tweet_id": range(10**18, 10**18 + 300),
    "index": [*range(200), *range(100)],
}
FEATURES = {
    "price": SCATTERED,
    "year": range(1720, 2020),
    "day": range(300),
    "dose": range(0, 3000, 10),
    "t": range(1_700_000_000, 1_700_000_300),
    "store_id": np.resize(range(12), 300),
    "valid": SCATTERED,
    "Body mass index": np.resize(range(18, 40), 300),
    "when": pd.date_range("2020", periods=300),
}
FORMATS = {"table.csv": lambda frame: frame.to_csv(index=False), "table.parquet": pd.DataFrame.to_parquet}


@pytest.mark.parametrize("file", FORMATS)
def test_identifiers_are_left_out_and_features_are_not(tmp_path, file):
    content = FORMATS[file](NOISE.assign(**IDENTIFIERS, **FEATURES))
    table = load_text(tmp_path, content, file)
    assert (table.reading.identifiers, table.reading.features) == (tuple(IDENTIFIERS), ("a", *FEATURES))
    assert table.x.shape == (300, 1 + len(FEATURES))
    assert load_text(tmp_path, content, file, keep=["X"]).x[:, 1].tolist() == list(range(300))


def test_a_forest_scores_at_chance_on_noise_beside_an_id(tmp_path):
    def auc(**options):
        table = load_text(tmp_path, NOISE.assign(Id=range(1, 301)).to_csv(index=False), **options)
        forest, folds = RandomForestClassifier(10, random_state=0), StratifiedKFold(3, shuffle=True, random_state=0)
        return cross_val_score(forest, table.x, table.y, cv=folds, scoring="roc_auc").mean()

    assert auc() == pytest.approx(0.5, abs=0.1)
    assert auc(keep=["Id"]) > 0.99


@pytest.mark.parametrize("header", ["store,sales,label", ",store,sales,label", "Sales,,\nstore,sales,label"])
def test_a_row_that_holds_the_word_target_is_not_the_header(tmp_path, header):
    index = "0," if header.startswith(",") else ""
    text = f"{header}\n" + f"{index}Aldi,1.5,x\n{index}Target,2.5,y\n" * 12
    with pytest.raises(FactoryError, match=r"no column 'target'.*store, sales, label"):
        load_text(tmp_path, text)
    assert load_text(tmp_path, text, target="label").x.shape == (24, 2)


def test_a_file_without_a_header_is_refused(tmp_path):
    with pytest.raises(FactoryError, match="first row is data"):
        load_text(tmp_path, "Target,2.5,y\n" + "Aldi,1.5,x\nTarget,3.5,y\n" * 12)


@pytest.mark.parametrize("file", FORMATS)
@pytest.mark.parametrize(
    ("labels", "y", "n_classes"),
    [
        (["NA", "EU", "AS"], [2, 1, 0], 3),
        (["Na", "K", "Cl"], [2, 1, 0], 3),
        (["True", "TRUE", "false", "FALSE", "true"], [1, 1, 0, 0, 1], 2),
        (["No", "NO", "Yes", "yes"], [0, 0, 1, 1], 2),
        (["Cat", "Cat", "cat", "DOG", "Dog", "Dog"], [0, 0, 0, 1, 1, 1], 2),
        (["True", "1", "F", "false", "0"], [1, 1, 0, 0, 0], 2),
        (["AA", "Aa", "aa"], [0, 1, 2], 3),
        ([f"₹{n:,}" for n in range(1200, 9000, 70)], range(1200, 9000, 70), 0),
        ([f"{n} ₽" for n in range(100, 900, 7)], range(100, 900, 7), 0),
        ([str(n / 4) for n in range(120)], [n / 4 for n in range(120)], 0),
        ([str(n) for n in range(100, 900, 7)], range(100, 900, 7), 0),
    ],
)
def test_labels_saved_as_text_mean_what_they_say(tmp_path, file, labels, y, n_classes):
    frame = with_target(labels)
    table = load_text(tmp_path, FORMATS[file](frame), file)
    assert (table.y.tolist(), table.n_classes) == (np.resize(y, len(frame)).tolist(), n_classes)


def test_na_among_words_is_a_missing_label(tmp_path):
    table = load_text(tmp_path, CLEAN.replace("None", "NA"))
    assert (table.y.tolist(), table.reading.unlabelled) == ([1, 0] * 8, 8)


def test_totals_are_left_out_but_a_category_named_total_is_not(tmp_path):
    frame = pd.DataFrame({"shop": ["Shell", "Esso"] * 12, "target": np.arange(ROWS) * 1.5})
    for file, save in FORMATS.items():
        for title in ("Total", "Total sales", "Summe", None):
            total = pd.DataFrame({"shop": [title], "target": [frame["target"].sum()]})
            count = pd.DataFrame({"shop": ["Count"], "target": [ROWS]})
            for parts in ([frame, total], [total, frame], [frame, total, count]):
                table = load_text(tmp_path, save(pd.concat(parts, ignore_index=True)), file)
                assert table.y.tolist() == frame["target"].tolist()
        assert len(load_text(tmp_path, save(frame.replace("Esso", "Total")), file).y) == ROWS


@pytest.mark.parametrize("first", [1_700_000_000, 1_700_000_000_000, -4_000_000_000.5])
def test_large_numbers_that_lie_close_together_stay_apart(tmp_path, first):
    times = first + np.arange(120)
    table = load_frame(
        tmp_path, pd.DataFrame({"a": times, "b": [0, *times[1:]], "target": times}), target_kind="quantity"
    )
    assert table.x[:, 0].tolist() == table.y.tolist() == list(range(-59, 61))
    assert len(np.unique(table.x[:, 1])) == 120


@pytest.mark.parametrize(
    "form",
    [
        "%Y-%m-%dT%H:%M:%SZ",
        "%Y/%m/%d %H:%M",
        "%d.%m.%Y %H:%M",
        "%m/%d/%y %I:%M %p",
        "%d-%b-%y %H:%M",
        "%d.%m.%y %H:%M:%S",
        "%Y-%m-%d %H:%M:%S UTC",
    ],
)
def test_dates_in_text_are_seconds_from_the_earliest(tmp_path, form):
    dates = pd.date_range("2023-12-25", periods=ROWS, freq="30h").strftime(form)
    table = load_text(tmp_path, FRAME.assign(size=dates).to_csv(index=False))
    assert table.x[:, 0].tolist() == [30 * 3600 * row for row in range(ROWS)]


@pytest.mark.parametrize("times", [("9:30", "38:00"), ("09:30:00", "38:00:00"), ("0 days 01:00:00", "1 days 05:30:00")])
def test_durations_in_text_are_seconds_from_the_shortest(tmp_path, times):
    assert load_text(tmp_path, FRAME.assign(size=times * 12).to_csv(index=False)).x[:2, 0].tolist() == [0, 28.5 * 3600]


@pytest.mark.parametrize("form", ["Day {}", "{}th", "{}A", "1.2.{}"])
def test_names_with_numbers_in_them_are_categories(tmp_path, form):
    table = load_text(tmp_path, NOISE.assign(a=[form.format(row % 30) for row in range(300)]).to_csv(index=False))
    assert table.categorical.tolist() == [True] and len(np.unique(table.x)) == 30


def test_arff_keeps_fractions_dates_quotes_and_sparse_rows(tmp_path):
    header = "@RELATION r\n@attribute n integer % note\n@attribute 'the day' date \"dd-MM-yyyy\"\n"
    header += "@attribute target{'a, b',\"it's\",5%}\n@DATA\n"
    rows = "1.5, '01-02-2024', \"it's\"\n% a comment, it's here\n{1 02-02-2024}\n?,?,5% % why\n2,03-02-2024,'it\\'s'\n"
    table = load_text(tmp_path, header + rows * 3, "table.arff")
    np.testing.assert_array_equal(table.x[:4], [[1.5, 0], [0, 86_400], [np.nan, np.nan], [2, 172_800]])
    assert table.y[:4].tolist() == [2, 1, 0, 2]


def test_a_kind_given_for_a_folder_leaves_its_plain_tables_alone(tmp_path):
    targets = {"binary": [0, 1], "decimal": np.arange(102) / 4, "prices": range(0, 900, 9), "tens": [10, 20, 30]}
    for name, values in targets.items():
        with_target(values).to_csv(tmp_path / f"{name}.csv", index=False)

    def classes(kind):
        return [table.n_classes for table in load_tables(tmp_path, target_kind=kind)]

    assert classes("classes") == [2, 0, 0, 3]
    assert classes("quantity") == [2, 0, 0, 0]
    assert classes({"tens": "classes", "binary": "quantity"}) == [0, 0, 0, 3]
    with pytest.raises(FactoryError, match="names no table 'binry'"):
        classes({"tens": "classes", "binry": "quantity"})


def test_a_command_says_what_it_read_on_standard_error(tmp_path):
    frame = FRAME.assign(Id=range(ROWS), day=pd.date_range("2020", periods=ROWS), target=[None, *FRAME["target"][1:]])
    frame.to_csv(tmp_path / "shops.csv.gz", index=False)
    with_target([10, 20, 30]).to_parquet(tmp_path / "tens.parquet")
    (tmp_path / "more.xlsx").touch()
    command = click.command()(table_options(lambda tables: click.echo(len(tables))))
    result = CliRunner().invoke(command, ["--real", str(tmp_path), "--target-kind", "tens=quantity"])
    assert result.stdout == "2\n"
    assert result.stderr.splitlines() == [
        "Read shops: 23 rows, 3 features (1 numeric, 1 categorical, 1 date); target 'target', classification with "
        "3 classes; left out: identifier 'Id', 1 row without a label",
        "Read tens: 19 rows, 1 feature (1 numeric); target 'target', regression",
        f"Skipped, as not Parquet, CSV or ARFF: {tmp_path / 'more.xlsx'}",
    ]
