"""Text as categories: which cells are missing, which spellings are one name, and the order of the codes."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from factory.errors import FactoryError
from factory.study.tables.cells import Text

NEVER_A_NAME = ("", "?", "#N/A", "<NA>", "NaN", "nan", r"\N")
# These are names in a format that has missing cells of its own.
MISSING_IN_CSV = ("NA", "N/A", "n/a", "null", "NULL")
TRUTH_WORDS = ("true", "false", "yes", "no")
TRUE, FALSE = ("true", "yes", "t", "y", "1", "1.0"), ("false", "no", "f", "n", "0", "0.0")
SHORTEST_WORD = 3  # in shorter names the case may be the meaning, as in the genotypes AA, Aa and aa
STRAY_RATIO = 10
MOST_NAMES = 10_000  # more are not compared for their spelling


def category_codes(text: Text, *, typed: bool, is_target: bool, na_among_numbers: bool) -> NDArray[np.float64]:
    """One code per row, and NaN where the cell is missing.

    Args:
        text: The column.
        typed: Whether its format has missing cells of its own.
        is_target: Whether these are the classes, where a doubt is refused since it would change the task.
        na_among_numbers: Whether the table writes `NA` for a missing number.
    """
    names = text.values[~text.values.isin(NEVER_A_NAME)]
    if not typed:
        na_is_name = _is_na_a_name(text, names, is_target, na_among_numbers)
        names = names[~names.isin(MISSING_IN_CSV) | (names.eq("NA") & na_is_name)]
    if 0 < len(names) <= MOST_NAMES:
        counts = text.counts()[names.index]
        names = _one_spelling(names, counts)
        if is_target or not typed:
            _refuse_strays(text, names, counts)
    # Codes follow the sorted names, numbers by value, so they depend neither on row order nor on the file's format.
    codes, levels = pd.factorize(names, sort=True)
    by_value = pd.to_numeric(np.asarray(levels, object), errors="coerce").argsort(kind="stable")
    return text.per_row(pd.Series(by_value.argsort()[codes], index=names.index))


def _is_na_a_name(text: Text, names: pd.Series, is_target: bool, na_among_numbers: bool) -> bool:
    """Beside codes such as EU and AS, NA is North America or Namibia."""
    others = names[~names.isin(MISSING_IN_CSV)]
    if not names.eq("NA").any() or others.empty or others.str.lower().isin(TRUTH_WORDS).all():
        return False
    if not others.str.fullmatch("[A-Z]{2,5}").all():
        return False
    is_name = not na_among_numbers and bool(others.str.len().eq(2).any())
    if is_target and not is_name:
        raise FactoryError(
            f"{text.cell(names.eq('NA').idxmax())} could be a class or a missing label: "
            "rename the class, or empty the cells"
        )
    return is_name


def _one_spelling(names: pd.Series, counts: pd.Series) -> pd.Series:
    """Male, male and MALE are one name, and so are True and 1. The vowels hid and hId stay two."""
    lower = names.str.lower()
    if lower.isin(TRUE + FALSE).all() and lower.isin(TRUTH_WORDS).any():
        return lower.isin(TRUE).astype("string")
    if lower.is_unique:
        return names
    is_usual_case = (names == lower) | (names == names.str.upper()) | (names == names.str.title())
    is_word = (is_usual_case | (names == names.str.capitalize())) & (names.str.len() >= SHORTEST_WORD)
    words = lower.where(is_word | lower.isin(TRUTH_WORDS), names)
    commonest = counts[names.sort_values().index].groupby(words).transform("idxmax")
    return names[commonest].set_axis(commonest.index)


def _refuse_strays(text: Text, names: pd.Series, counts: pd.Series) -> None:
    """A rare "m" beside "M", or "male." beside "male", is more likely a slip than a category."""
    totals = counts.groupby(names).sum().sort_values(ascending=False, kind="stable")
    commonest: dict[str, str] = {}
    for name, total in totals.items():
        usual = commonest.setdefault(name.casefold().removesuffix("."), name)
        if usual != name and (total * STRAY_RATIO <= totals[usual] or usual.casefold() != name.casefold()):
            raise FactoryError(
                f"{text.cell(names.eq(name).idxmax())} could be {usual!r} or another category: "
                "spell them alike, or name them further apart"
            )
