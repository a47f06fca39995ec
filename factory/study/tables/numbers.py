"""Text as numbers. A column of numbers never turns into categories unnoticed."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from factory.errors import FactoryError
from factory.study.tables.cells import Text

FEW_VALUES = 20
# In lower case. Among categories, many of these are honest names.
MISSING = ("", "?", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", r"\n", "none", "-", "–", "—", ".", "inf", "-inf")
USUAL_MISSING = ("", "?", "NA", "NULL", "null")
SYMBOLS = "%$¢£¥֏฿៛\u20a0-\u20c0"  # the range is Unicode's block of currency signs, with € and ₹
CURRENCIES = "USD|EUR|GBP|CHF|INR|JPY|CNY|Rs|kr"
GROUP_MARKS = {".": ", '’", ",": ". '’"}  # by decimal mark
PROBE = 100  # cells that are tried before a whole column is


@dataclass(frozen=True)
class Numbers:
    """A column of numbers, whose decimal mark may be still open.

    Args:
        by_mark: One number per row, under each decimal mark that fits every cell.
        doubt: Names a cell on which the marks disagree, if there is one.
        usual_mark: The mark to assume in that cell where points are the custom. A comma there has none.
        whole_digits: Whether the cells are whole numbers with nothing around them, as codes of categories are.
    """

    by_mark: dict[str, NDArray[np.float64]]
    doubt: str | None = None
    usual_mark: str | None = None
    whole_digits: bool = False

    def choose(self, shown: set[str], decimal_point: bool) -> NDArray[np.float64]:
        """One program wrote the table, so the marks that other columns have `shown` speak for this one."""
        if self.doubt is None:
            return next(iter(self.by_mark.values()))
        if len(shown) == 1:
            return self.by_mark[min(shown)]
        if decimal_point and self.usual_mark:
            return self.by_mark[self.usual_mark]
        raise FactoryError(
            f"{self.doubt}: save the file with commas between cells, decimal points and no thousands separators"
        )


def plain_numbers(column: pa.ChunkedArray) -> Numbers | None:
    """What `written_numbers` would find, many times sooner, for numbers as programs write them. None for all else."""
    try:
        _cast(column[:PROBE])
        values = _cast(column)
    except pa.ArrowInvalid:
        return None
    for cells in (column[:PROBE], column):
        pointed = cells.filter(pc.match_substring(cells, "."))[:PROBE].to_pylist()
        if not all(re.fullmatch(_pattern(","), cell.strip()) for cell in pointed):
            return Numbers({".": values})
    is_whole = not np.any(np.mod(values[np.isfinite(values)], 1))
    return None if pointed else Numbers(dict.fromkeys(GROUP_MARKS, values), whole_digits=is_whole)


def _cast(column: pa.ChunkedArray) -> NDArray[np.float64]:
    missing = pc.is_in(column, pa.array(USUAL_MISSING))
    present = pc.if_else(missing, None, column) if pc.any(missing).as_py() else column
    return np.asarray(present.cast(pa.float64()))


def written_numbers(text: Text) -> Numbers | None:
    """Numbers as people and spreadsheets write them, with group marks and a unit's sign. None for categories."""
    written = text.values[~text.values.str.lower().isin(MISSING)].str.replace("−", "-")
    # Accountants write -5 as (5) or 5-. Alone, these could as well be the names of categories.
    is_negative = written.str.fullmatch(rf"\([{SYMBOLS}]?[\d.,]+\)|[\d.,]+-")
    if is_negative.any() and not is_negative.all() and len(written) > FEW_VALUES:
        written = written.mask(is_negative, "-" + written.str.strip("()-"))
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
    if len(readings) == 2 and not readings["."].equals(readings[","]):
        value = readings["."].ne(readings[","]).idxmax()
        if re.fullmatch(r"[-+]?[$£¥₹₩₱₦₪฿].*,\d{3}", written[value]):  # these currencies group with commas
            return Numbers({".": text.per_row(readings["."])})
        doubt = f"{text.cell(value)} could be {readings['.'][value]:g} or {readings[','][value]:g}"
        by_mark = {mark: text.per_row(numbers) for mark, numbers in readings.items()}
        return Numbers(by_mark, doubt, usual_mark=None if "," in written[value] else ".")
    by_mark = {mark: text.per_row(numbers) for mark, numbers in readings.items()}
    return Numbers(by_mark, whole_digits=bool(written.str.fullmatch(r"[-+]?\d+").all()))


def _refuse_spoiled_numbers(text: Text, cells: pd.Series, is_number: pd.Series) -> None:
    """Tell measurements among which is other text from categories such as 2, 3, 4 and "5more", few and whole."""
    numbers, others, counts = cells[is_number], cells[~is_number], text.counts()
    unit_after = r"[-+]?\d+(?:[.,]\d+)*(?:[.,]\d+ ?| )\D{1,5}"
    unit_before = rf"[A-Za-z]{{0,3}}[{SYMBOLS}] ?\d[\d.,]*|[A-Za-z]{{2,3}}\.? \d+(?:[.,]\d+)+|(?:{CURRENCIES})\.? ?\d+"
    with_units = others[others.str.fullmatch(f"(?:{unit_after}|{unit_before})")]
    if others.str.replace(r"^\d+", "", regex=True).nunique() == 1:  # 40kg, 41kg, but not 10A, 10B
        with_units = others
    is_measured = len(numbers) > FEW_VALUES or numbers.str.contains(r"[.,]\d").any()
    mostly_numbers = counts[numbers.index].sum() > counts[others.index].sum()
    if len(with_units) > FEW_VALUES and 2 * len(with_units) > len(others):
        value, fix = with_units.index[0], "move the unit to the column's name"
    elif is_measured and (mostly_numbers or others.str.fullmatch(r"[-+(]?[\d.,' ]+[-)]?").all()):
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
