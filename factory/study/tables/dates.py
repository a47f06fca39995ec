"""Dates, times of day and durations that were saved as text."""

import pandas as pd

from factory.errors import FactoryError
from factory.study.tables.cells import Text
from factory.study.tables.numbers import MISSING

# Only how one starts. Unlike Excel's 31.01.24, the version 1.2.24 is none.
DATE_OR_TIME = r"\d{4}[-/.]\d\d?[-/.]\d|\d\d?[-/]\w{1,3}[-/]\d\d|\d\d?\.\d\d?\.\d{4}|\d\d\.\d\d\.\d\d|\d\d?:\d\d"
# Programs write ISO 8601, and Excel writes what its locale shows.
DAYS = ["%d/%m/%Y", "%m/%d/%Y", "%d/%m/%y", "%m/%d/%y", "%d.%m.%Y", "%d.%m.%y"]
DAYS += ["%d-%m-%Y", "%m-%d-%Y", "%d-%b-%y", "%d-%b-%Y"]
CLOCKS = ("%H:%M", "%H:%M:%S", "%I:%M %p", "%I:%M:%S %p")
DURATION = r"(?:-?\d+ days? \+?)?\d+:\d\d(?::\d\d(?:\.\d+)?)?|-?\d+ days"
FORMS = ("ISO8601", *DAYS, *CLOCKS, *(f"{day} {clock}" for day in DAYS for clock in CLOCKS))


def written_dates(text: Text) -> pd.Series | None:
    """Each distinct value's seconds from the earliest, or None unless the column holds dates."""
    written = text.values[~text.values.str.lower().isin(MISSING)].str.removesuffix(" UTC")
    if written.str.fullmatch(f"(?:{DURATION})").all():
        durations = pd.to_timedelta(written.str.replace(r"^(\d+:\d\d)$", r"\1:00", regex=True))
        return (durations - durations.min()).dt.total_seconds()
    dates = written[written.str.match(f"(?:{DATE_OR_TIME})")]
    if 2 * len(dates) <= len(written):
        return None
    readings = [_parse(written, form) for form in FORMS if _parse(dates[:5], form).notna().any()]
    if not readings:
        return None
    best, *others = sorted(readings, key=pd.Series.count, reverse=True)
    if best.isna().any():
        raise FactoryError(f"{text.cell(best.isna().idxmax())} is no date or time like the others: mend or empty it")
    for other in others:
        if other.notna().all() and not other.equals(best):
            value = other.ne(best).idxmax()
            raise FactoryError(
                f"{text.cell(value)} could be {best[value]:%Y-%m-%d} or {other[value]:%Y-%m-%d}: "
                "write dates with the year first"
            )
    return (best - best.min()).dt.total_seconds()


def _parse(written: pd.Series, form: str) -> pd.Series:
    return pd.to_datetime(written, format=form, errors="coerce", utc=True)
