"""Dates with their times, as people and programs spell them."""

import re
import warnings
from typing import Any

import pandas as pd

from trackdown.core.tables.table import RowError, Table

_DAY_FIRST_OR_NOT = r"^(\d{1,2})([./-])(\d{1,2})[./-](\d{4}|\d{2})\b"
_ZONE = r"(?::\d\d|T\d{4,6})(?:\.\d+)? ?(?:[Zz]|UTC|GMT|[+-]\d\d:?(?:\d\d)?)$"
_NAMED_OFFSET = r" ?(?:UTC|GMT)([+-])(\d{1,2}):?(\d\d)?(?: \(.*\))?$"


class UndecidedError(RowError):
    """A time could be read in two ways. Later rows may show which is meant."""


def tidy(words: Any) -> Any:
    """Without weekdays, and with offsets as ISO 8601 has them."""
    if words.str.contains("[A-SU-Ya-y]").any():
        words = words.str.replace(r"^[^\W\d]+\.?,? +(?=\d+[./-]\d)", "", regex=True)
        # The library would read UTC+1 as POSIX does: an hour behind.
        words = words.str.replace(_NAMED_OFFSET, lambda m: f" {m[1]}{m[2]:0>2}:{m[3] or '00'}", regex=True)
    return words


def has_year_last(words: Any) -> bool:
    """Whether any date is such as 01/02/2024."""
    return any(map(re.compile(_DAY_FIRST_OR_NOT).match, words.tolist()))


def is_day_first(table: Table, words: Any) -> bool | None:
    """What the dates show, or None if they read the same either way."""
    parts = words.str.extract(_DAY_FIRST_OR_NOT)
    first, second, last = (pd.to_numeric(parts[k]) for k in (0, 2, 3))
    if first.nunique() == 1 and (last.nunique() > 1 or (parts[1] == "-").any()):
        unclear = ((last <= 31) & (second <= 12)).to_numpy()
        complaint = "could begin with the year; write that in full, or give --day-first"
        table.refuse(unclear, _column(table), complaint, error=UndecidedError)
    if (first > 12).any() or (parts[1] == ".").all():
        return True
    if (second > 12).any():
        return False
    _refuse_either_order(table, parts)
    return None


def zone_of(table: Table, words: Any, day_first: bool | None) -> Any:
    """The time zone of the first row, or None."""
    if not re.search(_ZONE, words.iloc[0]):
        return None
    first = _year_first(table[:1], words.iloc[:1], day_first)
    _stamps(table[:1], first)
    with warnings.catch_warnings(action="ignore"):
        return pd.Timestamp(first.iloc[0]).tz


def parse(table: Table, words: Any, day_first: bool | None, *, zoned: bool) -> Any:
    """A pandas index of the times in `words`, which stand for the table's column "time"."""
    words = _year_first(table, words, day_first)
    stamps = _stamps(table, words)
    differs = words.str.contains(_ZONE).to_numpy() != zoned
    table.refuse(differs, "time", "differs from the first row in having a time zone or not")
    return stamps


def _stamps(table: Table, words: Any) -> Any:
    # pandas would read "now" as the present, and a bare "2024" as New Year.
    dated = words.where(words.str.match(r"\d{4}\D?\d\d?\D?\d"))
    stamps = pd.to_datetime(dated, format="ISO8601", utc=True, errors="coerce").dt.as_unit("us")
    if stamps.isna().any():
        # Other spellings are read one by one, which is slow. They must name their year, and make the month plain.
        odd = stamps.isna() & words.str.contains(r"\d{4}.*\d:\d") & ~words.str.match(r"\d{4}-(?:1[3-9]|[2-9]\d)")
        odd &= words.str.contains(r"^\d{4}|[A-Za-z]{3}.*\d:\d")
        with warnings.catch_warnings(action="ignore"):
            others = pd.to_datetime(words[odd], format="mixed", utc=True, errors="coerce")
            stamps = stamps.fillna(others.dt.as_unit("us"))
    table.refuse(stamps.isna().to_numpy(), "time", "is not a time; use seconds, or ISO 8601")
    return pd.DatetimeIndex(stamps)


def _year_first(table: Table, words: Any, day_first: bool | None) -> Any:
    if not has_year_last(words):
        return words
    if day_first is None:
        _refuse_either_order(table, words.str.extract(_DAY_FIRST_OR_NOT))

    def reorder(match: re.Match[str]) -> str:
        day, month = (match[1], match[3]) if day_first else (match[3], match[1])
        century = "" if len(match[4]) == 4 else "20" if match[4] < "69" else "19"
        return f"{century}{match[4]}-{month:0>2}-{day:0>2}"

    return words.str.replace(_DAY_FIRST_OR_NOT, reorder, regex=True)


def _refuse_either_order(table: Table, parts: Any) -> None:
    first, second = (pd.to_numeric(parts[k]) for k in (0, 2))
    unclear = (first.notna() & (first != second)).to_numpy()
    complaint = "could be day or month first; give --day-first or --month-first"
    table.refuse(unclear, _column(table), complaint, error=UndecidedError)


def _column(table: Table) -> str:
    return "date" if "date" in table else "time"
