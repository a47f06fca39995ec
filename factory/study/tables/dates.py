"""Dates, times of day and durations that were saved as text."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from factory.errors import FactoryError
from factory.study.tables.cells import Text
from factory.study.tables.numbers import MISSING

CLOCK = r"\d{1,2}:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[AaPp][Mm])?"
ISO_DATE = rf"\d{{4}}[-/.]\d\d?[-/.]\d\d?(?:[T ]{CLOCK} ?(?:Z|UTC|[-+]\d\d(?::?\d\d)?)?)?"
ISO_MONTH = r"(?:19|20)\d\d-(?:0\d|1[0-2])"
MONTH = "(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[A-Za-z]*"
DAY = rf"\d\d?[-/.]\d\d?[-/.]\d{{4}}|\d\d?/\d\d?/\d\d|\d\d?[- ]{MONTH}[- ]\d\d(?:\d\d)?|{MONTH} \d\d?, \d{{4}}"
LOCAL_DATE = rf"(?:{DAY})(?: {CLOCK})?"
DURATION = rf"(?:-?\d+ days? \+?)?{CLOCK}|-?\d+ days"
DAY_FIRST = ("%d %m %Y", "%d %m %y", "%d %b %Y", "%d %b %y", "%d %B %Y", "%b %d %Y", "%B %d %Y")
MONTH_FIRST = ("%m %d %Y", "%m %d %y")


def written_dates(text: Text) -> NDArray[np.float64] | None:
    """Seconds from the earliest cell, or None unless the column holds dates."""
    written = text.values[~text.values.str.lower().isin(MISSING)]
    if written.empty:
        return None
    if written.str.fullmatch(ISO_MONTH).all():
        return text.per_row(_from_earliest(_iso_dates(text, written)))
    for pattern, parse in ((ISO_DATE, _iso_dates), (LOCAL_DATE, _local_dates), (DURATION, _durations)):
        fits = written.str.fullmatch(f"(?:{pattern})")
        if 2 * fits.sum() > len(written):
            times = parse(text, written[fits]).reindex(written.index)
            if times.isna().any():
                raise FactoryError(
                    f"{text.cell(times.isna().idxmax())} is no date or time like the others: "
                    "write it as they are, or empty the cell"
                )
            return text.per_row(_from_earliest(times))
    return None


def _from_earliest(times: pd.Series) -> pd.Series:
    return (times - times.min()).dt.total_seconds()


def _iso_dates(text: Text, written: pd.Series) -> pd.Series:
    return pd.to_datetime(written.str.replace(" ?UTC$", "Z", regex=True), format="ISO8601", errors="coerce", utc=True)


def _local_dates(text: Text, written: pd.Series) -> pd.Series:
    """Day or month first, whichever fits more of the cells."""
    days = written.str.replace(f" {CLOCK}$", "", regex=True).str.replace("[-/., ]+", " ", regex=True)
    day_first, month_first = _days(days, DAY_FIRST), _days(days, MONTH_FIRST)
    if day_first.count() == month_first.count() == len(days) and (day_first != month_first).any():
        value = (day_first != month_first).idxmax()
        raise FactoryError(
            f"{text.cell(value)} could be {day_first[value]:%Y-%m-%d} or {month_first[value]:%Y-%m-%d}: "
            "write dates with the year first"
        )
    clocks = written.str.replace(f"^(?:{DAY}) ?", "", regex=True).replace("", "0:00")
    return max(day_first, month_first, key=pd.Series.count) + _durations(text, clocks)


def _days(days: pd.Series, formats: tuple[str, ...]) -> pd.Series:
    return max((pd.to_datetime(days, format=form, errors="coerce") for form in formats), key=pd.Series.count)


def _durations(text: Text, written: pd.Series) -> pd.Series:
    """A time of day is the time since midnight."""
    lower = written.str.lower()
    clocks = lower.str.replace(r"^12(:.*[ap]m)$", r"0\1", regex=True).str.replace(" ?[ap]m$", "", regex=True)
    with_seconds = clocks.str.replace(r"^(\d+:\d\d)$", r"\1:00", regex=True)
    afternoon = pd.to_timedelta(12 * lower.str.endswith("pm").astype(int), unit="h")
    return pd.to_timedelta(with_seconds, errors="coerce") + afternoon
