"""Numbers as people write them: with a decimal point or comma, and with marks for thousands."""

from typing import TypeAlias

import numpy as np
import pandas as pd

from trackdown.core.arrays import Bools, Floats

Words: TypeAlias = "pd.Series[str]"

_BLANKS = ["", "na", "n/a", "nan", "null", "none", "-", "--", "#n/a"]
_SPACE = "[ '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}]"
# A mark for thousands, and what must follow the last group to leave no doubt that it is one.
_PLAIN_THOUSANDS = (",", r"\."), (r"\.", ","), (_SPACE, "[.,]?")


def without_plain_thousands(cells: list[str]) -> Words:
    """Drop the marks in "1,234.5", "1.234,5" and "1 234", which can only part thousands."""
    words = pd.Series(cells, dtype=str).str.replace("\N{MINUS SIGN}", "-")
    for mark, then in _PLAIN_THOUSANDS:
        plain = words.str.fullmatch(rf"[+-]?\d{{1,3}}(?:{mark}\d{{3}})+{then}\d*")
        words = words.where(~plain, words.str.replace(mark, "", regex=True))
    return words


def could_be_thousands(words: Words, separator: str) -> Bools:
    """Where "1,234" or "1.234" is not settled by the file's separator, or by the other numbers in its column."""
    grouped = words.str.fullmatch(r"[+-]?[1-9]\d{0,2}[.,]\d{3}").to_numpy(np.bool_)
    commas, points = (words.str.contains(mark, regex=False).to_numpy(np.bool_) for mark in ",.")
    if separator == ",":
        unclear = commas & (grouped == commas).all()
    elif commas.any() and points.any():
        unclear = points | (grouped[commas].all() and not grouped[points].all())
    else:
        # Fractions that always have three digits would write whole numbers with three too.
        marked = commas | points
        unclear = grouped[marked].all() and words[~marked].str.fullmatch(r"[+-]?\d{1,3}").any()
    return np.asarray(grouped & unclear)


def parse(words: Words) -> tuple[Floats, Bools]:
    """The numbers, or NaN; and which words are neither a finite number nor a way to write a blank."""
    values = pd.to_numeric(words.str.replace(",", "."), errors="coerce").to_numpy(np.float64, na_value=np.nan)
    return values, ~np.isfinite(values) & ~words.str.casefold().isin(_BLANKS).to_numpy()
