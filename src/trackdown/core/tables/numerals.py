"""Numbers as people write them: with a decimal point or comma, with marks for thousands, and with their unit."""

from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from trackdown.core.arrays import Bools, Floats

Words: TypeAlias = "pd.Series[str]"

# How a cell begins if it is a number, a date or a time.
NUMBER_START = r'\s*"?[-+]?\.?\d'
_BLANKS = ["", "na", "n/a", "nan", "null", "none", "-", "--", "#n/a"]
_SPACE = "[ '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}]"
# A mark for thousands, and what must follow the last group to leave no doubt that it is one.
_PLAIN_THOUSANDS = (",", r"\."), (r"\.", ","), (_SPACE, "[.,]?")
# A true minus sign, and the full-width characters of East Asian keyboards.
_AS_ASCII = {ord("\N{MINUS SIGN}"): ord("-")} | {ord(plain) + 0xFEE0: ord(plain) for plain in "+-.0123456789"}
_ONE_GROUP = r"[+-]?[1-9]\d{0,2}[.,]\d{3}"


class Unit(NamedTuple):
    """The unit of a column, which its cells may repeat, as in "-88 dBm".

    Attributes
    ----------
    spellings
        A regular expression. Letter case plays no part.
    is_small
        Whether amounts mostly run into thousands of it, as those of milliseconds do.
    """

    name: str
    spellings: str
    is_small: bool = False


class Parsed(NamedTuple):
    """Cells as bare numerals; their values, or NaN; and which are neither a finite number nor a blank."""

    numerals: Words
    values: Floats
    wrong: Bools


def parse(cells: list[str], unit: Unit | None) -> Parsed:
    """Read each cell by itself. A single point or comma counts as the decimal mark."""
    words = pd.Series(cells, dtype=str)
    values = _values(words)
    wrong = ~np.isfinite(values)
    if wrong.any():
        odd = words[wrong]
        words[wrong] = bare = _bare(odd, unit)
        values[wrong] = _values(bare)
        wrong[wrong] = ~np.isfinite(values[wrong]) & ~odd.str.casefold().isin(_BLANKS).to_numpy()
    return Parsed(words, values, wrong)


def could_be_thousands(numerals: Words, separator: str, unit: Unit | None) -> Bools:
    """Where "1,234" or "1.234" is not settled by the file's separator, or by the other numbers in its column."""
    commas, points = (numerals.str.contains(mark, regex=False).to_numpy(np.bool_) for mark in ",.")
    marked = commas if separator == "," else commas | points
    if not marked.any():
        return marked
    grouped = numerals.str.fullmatch(_ONE_GROUP).to_numpy(np.bool_)
    if separator == ",":
        unclear = commas & (grouped == commas).all()
    elif commas.any() and points.any():
        unclear = points | (grouped[commas].all() and not grouped[points].all())
    else:
        # Fractions that always have three digits would write whole numbers with three too.
        has_whole_numbers = numerals[~marked].str.fullmatch(r"[+-]?\d{1,3}").any()
        unclear = grouped[marked].all() and (has_whole_numbers or (unit is not None and unit.is_small))
    return np.asarray(grouped & unclear)


def _values(words: Words) -> Floats:
    numbers = pd.to_numeric(words.str.replace(",", "."), errors="coerce")
    return numbers.to_numpy(np.float64, na_value=np.nan, copy=True)


def _bare(words: Words, unit: Unit | None) -> Words:
    """Without the unit, and without the marks in "1,234.5", "1.234,5" and "1 234", which can only part thousands."""
    words = words.str.translate(_AS_ASCII)
    if unit:
        words = words.str.replace(rf"(?<=\d)\s*(?:{unit.spellings})$", "", case=False, regex=True)
    for mark, then in _PLAIN_THOUSANDS:
        plain = words.str.fullmatch(rf"[+-]?\d{{1,3}}(?:{mark}\d{{3}})+{then}\d*")
        words = words.where(~plain, words.str.replace(mark, "", regex=True))
    return words
