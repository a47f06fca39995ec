"""The text cells of a CSV file as numbers and categories. A column of numbers never turns into categories unnoticed."""

import contextlib

import pandas as pd

from factory.errors import FactoryError
from factory.study.tables.table import FEW_VALUES

MISSING = ("", "?", "na", "n/a", "#n/a", "<na>", "nan", "null", r"\n")
# These are also honest names of categories, so they mean a missing cell only among numbers.
MISSING_NUMBER = ("none", "-", "–", "—", ".", "inf", "-inf")
STRAY_RATIO = 10
SYMBOLS = "$€£¥%"
_GROUP_MARKS = {".": ", '’", ",": ". '’"}  # by decimal mark


def typed_columns(cells: pd.DataFrame, delimiter: str) -> pd.DataFrame:
    """`cells` is indexed by line number, for the messages."""
    columns = [column for _, column in cells.items()]
    readings = [_plain_readings(column) or _readings(_tidy(column)) for column in columns]
    # One program wrote the file, so a column that shows its decimal mark speaks for those that could have either.
    shown = {mark for reading in readings if len(reading) == 1 for mark in reading}
    typed = [
        _choose(reading, shown, column, delimiter).reindex(cells.index) if reading else _categories(_tidy(column))
        for column, reading in zip(columns, readings, strict=True)
    ]
    return pd.concat(typed, axis=1)


def _tidy(column: pd.Series) -> pd.Series:
    text = column.str.normalize("NFKC").str.strip()
    return text.mask(text.str.lower().isin(MISSING))


def _categories(column: pd.Series) -> pd.Series:
    """A rare "Male" beside "male" is refused. At like frequency they are two names, like the vowels hid and hId."""
    counts = column.value_counts()
    commonest: dict[str, str] = {}
    for name, count in counts.items():
        usual = commonest.setdefault(name.casefold().removesuffix("."), name)
        if usual != name and (count * STRAY_RATIO <= counts[usual] or usual.casefold() != name.casefold()):
            raise FactoryError(
                f"{name!r} on line {column.eq(name).idxmax()} of column {column.name!r} could be {usual!r} or another "
                "category: spell them alike, or name them further apart"
            )
    return column


def _plain_readings(column: pd.Series) -> dict[str, pd.Series]:
    """What `_readings` would find, many times sooner, for numbers as programs write them. Empty for all else."""
    text = column[column != ""]
    with contextlib.suppress(ValueError):
        numbers = text.astype("float64[pyarrow]").astype(float).dropna()
        pointed = text[text.str.contains(".", regex=False)]
        if pointed.empty:
            return dict.fromkeys(_GROUP_MARKS, numbers)
        if not pointed.head(100).str.fullmatch(_number_pattern(",")).all():
            return {".": numbers}
    return {}


def _readings(column: pd.Series) -> dict[str, pd.Series]:
    """The column as numbers under each decimal mark that fits all its cells. Empty for a column of categories."""
    written = column[column.notna() & ~column.str.lower().isin(MISSING_NUMBER)].str.replace("−", "-")
    text = written.str.replace(rf"^([-+]?)[{SYMBOLS}]\s*|\s*[{SYMBOLS}]$", r"\1", regex=True)
    fits = {mark: text.str.fullmatch(_number_pattern(mark)) for mark in _GROUP_MARKS}
    readings = {mark: _parse(text, mark) for mark, fit in fits.items() if fit.all()}
    best = max(fits.values(), key=pd.Series.sum)
    if not readings and _is_meant_as_numbers(text[best], text[~best]):
        line = best.idxmin()
        raise FactoryError(f"column {column.name!r} holds numbers, but line {line} has {column[line]!r}")
    if readings and (units := written.str.replace(f"[^{SYMBOLS}]", "", regex=True).drop_duplicates()).size > 1:
        cells = " and ".join(f"{column[line]!r} on line {line}" for line in units.index[:2])
        raise FactoryError(f"column {column.name!r} mixes units: it has {cells}")
    return readings


def _is_meant_as_numbers(numbers: pd.Series, others: pd.Series) -> bool:
    """Categories such as 2, 3, 4 and "5more" are few and whole."""
    with_units = others[others.str.fullmatch(r"[-+]?\d+(?:[.,]\d+ ?| )\D{1,5}")]
    if with_units.nunique() > FEW_VALUES and 2 * len(with_units) > len(others):
        return True
    measured = numbers.nunique() > FEW_VALUES or numbers.str.contains(r"[.,]\d").any()
    return measured and (len(numbers) > len(others) or others.str.fullmatch(r"[-+(]?[\d.,' ]+[-)]?").all())


def _number_pattern(mark: str) -> str:
    whole = rf"[0-9]+|[1-9][0-9]{{0,2}}(?:[{_GROUP_MARKS[mark]}][0-9]{{2,3}})*[{_GROUP_MARKS[mark]}][0-9]{{3}}"
    return rf"[-+]?(?:(?:{whole})(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:[eE][-+]?[0-9]+)?"


def _parse(text: pd.Series, mark: str) -> pd.Series:
    return text.str.replace(f"[{_GROUP_MARKS[mark]}]", "", regex=True).str.replace(mark, ".").astype(float)


def _choose(reading: dict[str, pd.Series], shown: set[str], column: pd.Series, delimiter: str) -> pd.Series:
    first, *rest = reading.values()
    if not rest or first.equals(rest[0]):
        return first
    if len(shown) == 1:
        return reading[min(shown)]
    line = first.ne(rest[0]).idxmax()
    if delimiter == "," and "," not in column[line]:
        return reading["."]
    raise FactoryError(
        f"{column[line]!r} on line {line} of column {column.name!r} could be {first[line]:g} or {rest[0][line]:g}: "
        "save the file with commas between cells, decimal points and no thousands separators"
    )
