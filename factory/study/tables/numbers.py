"""Text as numbers. A column of numbers never turns into categories unnoticed."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from factory.errors import FactoryError
from factory.study.tables.cells import Text, has_match

FEW_VALUES = 20
# In lower case. Among categories, many of these are honest names.
MISSING = ["", "?", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", r"\n", "none", "-", "–", "—", "."]
MISSING += ["inf", "-inf", "infinity", "-infinity"]
SYMBOLS = "%$¢£¥฿\u20a0-\u20c0"  # the range is Unicode's block of currency signs, with € and ₹
GROUP_MARKS = {".": ", '’", ",": ". '’"}  # by decimal mark
CURRENCY = rf"[A-Za-z]{{0,3}}[{SYMBOLS}]|USD|EUR|GBP|CHF|INR|JPY|CNY|Rs\.?|kr\.?"
# Such as "1.5 kg", "40g", "12K" and "USD 12", but not the names "10A", "21st" and "Day 17".
WITH_UNIT = rf"[-+]?\d[\d.,]*(?: \D{{1,5}}|[kmc]?[glm]|[KM]|lbs?)|[-+]?\d+[.,]\d+\D{{1,5}}|(?:{CURRENCY}) ?[\d.,]+"


@dataclass(frozen=True)
class Numbers:
    """A column of numbers, whose decimal mark may be still open.

    Args:
        by_mark: One number per row, under each decimal mark that fits every cell.
        doubt: Names a cell on which the marks disagree, if there is one.
    """

    by_mark: dict[str, NDArray[np.float64]]
    doubt: str | None = None

    def choose(self, shown: set[str]) -> NDArray[np.float64]:
        """One program wrote the table, so the mark that other columns have `shown` speaks for this one."""
        if self.doubt and len(shown) != 1:
            raise FactoryError(
                f"{self.doubt}: save the file with commas between cells, decimal points and no thousands separators"
            )
        return self.by_mark[min(shown if self.doubt else self.by_mark)]


def plain_numbers(column: pa.ChunkedArray) -> Numbers | None:
    """What `written_numbers` would find, many times sooner, for numbers as programs write them. None for all else."""
    shows_point = has_match(column[:100], r"^-?\d+\.(\d\d?|\d{4,})$")
    if not shows_point and (not has_match(column[:100], r"^-?\d+$") or has_match(column, r"\.")):
        return None
    try:
        values = np.asarray(pc.if_else(pc.is_in(column, pa.array(["", "NA"])), None, column).cast(pa.float64()))
    except pa.ArrowInvalid:
        return None
    return Numbers(dict.fromkeys("." if shows_point else GROUP_MARKS, values))


def written_numbers(text: Text) -> Numbers | None:
    """Numbers as people and spreadsheets write them, with group marks and a unit's sign. None for categories."""
    written = text.values[~text.values.str.lower().isin(MISSING)].str.replace("−", "-")
    bare = written.str.replace(rf"^([-+]?)[{SYMBOLS}]\s*|\s*[{SYMBOLS}]$", r"\1", regex=True)
    fits = {mark: bare.str.fullmatch(_pattern(mark)) for mark in GROUP_MARKS}
    readings = {mark: _parse(bare, mark) for mark, fit in fits.items() if fit.all()}
    if not readings:
        _refuse_spoiled_numbers(text, bare, max(fits.values(), key=pd.Series.sum))
        return None
    units = written.str.replace(f"[^{SYMBOLS}]+", "", regex=True).drop_duplicates()
    if len(units) > 1:
        cells = " and ".join(f"{text.values[value]!r} on {text.place(value)}" for value in units.index[:2])
        raise FactoryError(f"column {text.name!r} mixes units: it has {cells}; convert them to one")
    if written.str.fullmatch(r"-?[$£¥₹].*,\d{3}").any() and "." in readings:  # these currencies group with commas
        readings.pop(",", None)
    doubt = None
    if len(readings) == 2 and not readings["."].equals(readings[","]):
        value = readings["."].ne(readings[","]).idxmax()
        doubt = f"{text.cell(value)} could be {readings['.'][value]:g} or {readings[','][value]:g}"
    return Numbers({mark: text.per_row(numbers) for mark, numbers in readings.items()}, doubt)


def _refuse_spoiled_numbers(text: Text, cells: pd.Series, is_number: pd.Series) -> None:
    """Tell measurements among which is other text from categories such as 2, 3, 4 and "5more", few and whole."""
    numbers, others, counts = cells[is_number], cells[~is_number], text.counts()
    with_units = others[others.str.fullmatch(f"(?:{WITH_UNIT})")]
    is_measured = len(numbers) > FEW_VALUES or numbers.str.contains(r"[.,]\d").any()
    mostly_numbers = counts[numbers.index].sum() > counts[others.index].sum()
    if len(with_units) > max(FEW_VALUES, len(others) / 2):
        value, fix = with_units.index[0], "move the unit to the column's name"
    elif is_measured and (mostly_numbers or others.str.fullmatch(rf"[-+(]?[{SYMBOLS}\d.,' ]+[-)]?").all()):
        value, fix = others.index[0], "write it as the others are, or empty the cell"
    else:
        return
    raise FactoryError(f"column {text.name!r} holds numbers, but {text.place(value)} has {text.values[value]!r}: {fix}")


def _pattern(mark: str) -> str:
    whole = rf"[0-9]+|[1-9][0-9]{{0,2}}(?:[{GROUP_MARKS[mark]}][0-9]{{2,3}})*[{GROUP_MARKS[mark]}][0-9]{{3}}"
    return rf"[-+]?(?:(?:{whole})(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:[eE][-+]?[0-9]+)?"


def _parse(cells: pd.Series, mark: str) -> pd.Series:
    plain = cells.str.replace(f"[{GROUP_MARKS[mark]}]", "", regex=True).str.replace(mark, ".")
    return pd.Series(np.asarray(pa.array(plain).cast(pa.float64())), index=cells.index)
