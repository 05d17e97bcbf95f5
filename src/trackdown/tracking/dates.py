"""Dates with their times, as people and programs spell them."""

import re
import warnings
from typing import Any

import numpy as np
import pandas as pd

from trackdown.core.tables import Table

_DAY_FIRST_OR_NOT = r"^(\d{1,2})([./-])(\d{1,2})[./-](\d{4}|\d{2})\b"
_ZONE = r"(?::\d\d|T\d{4,6})(?:\.\d+)? ?(?:[Zz]|UTC|GMT|[+-]\d\d:?(?:\d\d)?)$"
_NAMED_OFFSET = r" ?(?:UTC|GMT)([+-])(\d{1,2}):?(\d\d)?(?: \(.*\))?$"


def parse(table: Table, words: Any, day_first: bool | None) -> Any:
    """A pandas index of the times in `words`, which stand for the table's column "time"."""
    if words.str.contains("[A-SU-Ya-y]").any():
        words = words.str.replace(r"^[^\W\d]+\.?,? +(?=\d+[./-]\d)", "", regex=True)  # A weekday.
        # The library would read UTC+1 as POSIX does: an hour behind.
        words = words.str.replace(_NAMED_OFFSET, lambda m: f" {m[1]}{m[2]:0>2}:{m[3] or '00'}", regex=True)
    words = _year_first(table, words, day_first)
    zoned = words.str.contains(_ZONE).to_numpy()
    stamps = pd.to_datetime(words, format="ISO8601", utc=True, errors="coerce").dt.as_unit("us")
    # Other spellings are read one by one, which is slow. They must name their year, and leave no doubt of the month.
    odd = stamps.isna() & words.str.contains(r"\d{4}.*\d:\d") & ~words.str.match(r"\d{4}-(?:1[3-9]|[2-9]\d)")
    odd &= words.str.contains(r"^\d{4}|[A-Za-z]{3}.*\d:\d")
    with warnings.catch_warnings(action="ignore"):
        stamps = stamps.fillna(pd.to_datetime(words[odd], format="mixed", utc=True, errors="coerce").dt.as_unit("us"))
    table.refuse(stamps.isna().to_numpy(), "time", "is not a time; use seconds, or ISO 8601")
    table.refuse(zoned != zoned[0], "time", "differs from the first row in having a time zone or not")
    index = pd.DatetimeIndex(stamps)
    if zoned[0]:
        return index.tz_convert(pd.Timestamp(words.iloc[0]).tz)
    _check_summer_time(table, index)
    return index.tz_localize(None)


def _year_first(table: Table, words: Any, day_first: bool | None) -> Any:
    if not words.str.match(_DAY_FIRST_OR_NOT).any():
        return words
    if day_first is None:
        day_first = _guess_order(table, words.str.extract(_DAY_FIRST_OR_NOT))

    def reorder(match: re.Match[str]) -> str:
        day, month = (match[1], match[3]) if day_first else (match[3], match[1])
        century = "" if len(match[4]) == 4 else "20" if match[4] < "69" else "19"
        return f"{century}{match[4]}-{month:0>2}-{day:0>2}"

    return words.str.replace(_DAY_FIRST_OR_NOT, reorder, regex=True)


def _guess_order(table: Table, parts: Any) -> bool:
    """Whether the day comes first, where the dates show it."""
    first, second, last = (pd.to_numeric(parts[k]) for k in (0, 2, 3))
    column = "date" if "date" in table else "time"
    if first.nunique() == 1 and (last.nunique() > 1 or (parts[1] == "-").any()):
        unclear = ((last <= 31) & (second <= 12)).to_numpy()
        table.refuse(unclear, column, "could begin with the year; write that in full, or give --day-first")
    if (first > 12).any() or (parts[1] == ".").all():
        return True
    if not (second > 12).any():
        unclear = (first.notna() & (first != second)).to_numpy()
        table.refuse(unclear, column, "could be day or month first; give --day-first or --month-first")
    return False


def _check_summer_time(table: Table, stamps: Any) -> None:
    """Where summer time ends, the small hours of a Sunday come twice, and sorting would shuffle them together."""
    minutes = np.diff(stamps.asi8, prepend=stamps.asi8[0]) / 60e6
    repeats = (minutes > -60) & (minutes < -50)
    if repeats.any():
        repeats &= (stamps.day_of_week == 6) & (stamps.hour <= 3) & np.isin(stamps.month, (4, 10, 11))
        table.refuse(repeats, "time", "may come after the clocks went back; add the time zone")
