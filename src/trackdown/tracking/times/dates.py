"""Dates with their times, as people and programs spell them."""

import re
import warnings
from datetime import tzinfo

import numpy as np
import pandas as pd

from trackdown.core.tables.numerals import Words
from trackdown.core.tables.table import RowError, Table

_YEAR_LAST = r"^(?P<first>\d{1,2})(?P<mark>[./-])(?P<second>\d{1,2})[./-](?P<year>\d{4}|\d{2})\b"
_ZONE = r"(?::\d\d|T\d{4,6})(?:\.\d+)?(?: ?[AP]M)?(?: \d{4})? ?(?:[Zz]|UTC|GMT|[+-]\d\d:?(?:\d\d)?)$"
_NAMED_OFFSET = r" ?(?:UTC|GMT)([+-])(\d{1,2}):?(\d\d)?(?: \(.*\))?$"
# The hours ahead of UTC that the usual abbreviations stand for.
_ZONE_HOURS = {
    "WET": 0,
    "WEST": 1,
    "BST": 1,
    "CET": 1,
    "CEST": 2,
    "MEZ": 1,
    "MESZ": 2,
    "EET": 2,
    "EEST": 3,
    "MSK": 3,
    "HKT": 8,
    "SGT": 8,
    "AWST": 8,
    "JST": 9,
    "KST": 9,
    "AEST": 10,
    "AEDT": 11,
    "NZST": 12,
    "NZDT": 13,
    "EST": -5,
    "EDT": -4,
    "MST": -7,
    "MDT": -6,
    "PST": -8,
    "PDT": -7,
    "AKST": -9,
    "AKDT": -8,
    "HST": -10,
    "UTC": 0,
    "GMT": 0,
}
# Several zones go by each of these. Such times are read as local ones, which needs no offset.
_SHARED_NAMES = "CST", "CDT", "IST"
_NAMED_ZONE = (
    r"(?P<clock>:\d\d(?:\.\d+)?(?: ?[AP]M)?)(?P<offset> ?[+-]\d\d:?\d\d)? ?"
    rf"\(?(?P<name>{'|'.join([*_ZONE_HOURS, *_SHARED_NAMES])})\)?(?: (?P<year>\d{{4}}))?$"
)


class UndecidedError(RowError):
    """A time could be read in two ways. Later rows may show which is meant."""


def tidy(words: Words) -> Words:
    """Without weekdays, and with offsets as ISO 8601 has them."""
    if words.str.contains("[A-SU-Ya-y]").any():
        words = words.str.replace(r"^[^\W\d]+\.?,? +(?=\d+[./-]\d)", "", regex=True)
        # The library would read UTC+1 as POSIX does: an hour behind.
        words = words.str.replace(_NAMED_OFFSET, lambda m: f" {m[1]}{m[2]:0>2}:{m[3] or '00'}", regex=True)
        words = words.str.replace(_NAMED_ZONE, _as_offset, regex=True)
    return words


def _as_offset(match: re.Match[str]) -> str:
    """The `date` command puts the year after the zone; the offset goes last."""
    hours = _ZONE_HOURS.get(match["name"])
    offset = match["offset"] or ("" if hours is None else f"{hours:+03}:00")
    return " ".join(filter(None, [match["clock"], match["year"], offset.strip()]))


def has_year_last(words: Words) -> bool:
    """Whether any date is such as 01/02/2024."""
    return any(map(re.compile(_YEAR_LAST).match, words.tolist()))


def is_day_first(table: Table, words: Words) -> bool | None:
    """What the dates show, or None if they read the same either way."""
    parts = words.str.extract(_YEAR_LAST)
    first, second, year = (pd.to_numeric(parts[name]) for name in ("first", "second", "year"))
    # In 24-03-04 and 24-03-05 it is the first number that stays the same, as a year does.
    if first.nunique() == 1 and (year.nunique() > 1 or (parts["mark"] == "-").any()):
        unclear = ((year <= 31) & (second <= 12)).to_numpy()
        complaint = "could begin with the year; write that in full, or give `day_first=True`"
        table.refuse(unclear, _column(table), complaint, error=UndecidedError)
    if (first > 12).any() or (parts["mark"] == ".").all():
        return True
    if (second > 12).any():
        return False
    _refuse_either_order(table, parts)
    return None


def zone_of(table: Table, words: Words, day_first: bool | None) -> tzinfo | None:
    """The time zone of the first row, or None."""
    if not re.search(_ZONE, words.iloc[0]):
        return None
    first = _year_first(table[:1], words.iloc[:1], day_first)
    _stamps(table[:1], first)  # Refuses what is no time.
    with warnings.catch_warnings(action="ignore"):
        return pd.Timestamp(first.iloc[0]).tz


def parse(table: Table, words: Words, day_first: bool | None, *, zoned: bool) -> pd.DatetimeIndex:
    """A pandas index of the times in `words`, which stand for the table's column "time"."""
    words = _year_first(table, words, day_first)
    stamps = _stamps(table, words)
    differs = words.str.contains(_ZONE).to_numpy() != zoned
    table.refuse(differs, "time", "differs from the first row in having a time zone or not")
    return stamps


def _stamps(table: Table, words: Words) -> pd.DatetimeIndex:
    # pandas would read "now" as the present, and a bare "2024" as New Year.
    dated = words.where(words.str.match(r"\d{4}\D?\d\d?\D?\d"))
    stamps = pd.to_datetime(dated, format="ISO8601", utc=True, errors="coerce").dt.as_unit("us")
    if stamps.isna().any():
        has_other_zone = words.str.contains(r":\d\d\S* (?:[AP]M )?(?!UTC|GMT)[A-Z]{3,5}\b").to_numpy(np.bool_)
        table.refuse(has_other_zone, "time", "has a time zone that is not known; write its offset, such as +01:00")
        # Other spellings are read one by one, which is slow. They must name their year, and make the month plain.
        odd = stamps.isna() & words.str.contains(r"\d{4}.*\d:\d") & ~words.str.match(r"\d{4}-(?:1[3-9]|[2-9]\d)")
        odd &= words.str.contains(r"^\d{4}|[A-Za-z]{3}.*\d:\d")
        with warnings.catch_warnings(action="ignore"):
            others = pd.to_datetime(words[odd], format="mixed", utc=True, errors="coerce")
            stamps = stamps.fillna(others.dt.as_unit("us"))
    table.refuse(stamps.isna().to_numpy(), "time", "is not a time; use seconds, or ISO 8601")
    return pd.DatetimeIndex(stamps)


def _year_first(table: Table, words: Words, day_first: bool | None) -> Words:
    """The words, with each date such as 01/02/2024 as ISO 8601 has it."""
    if not has_year_last(words):
        return words
    if day_first is None:
        _refuse_either_order(table, words.str.extract(_YEAR_LAST))

    def reorder(match: re.Match[str]) -> str:
        day, month = match.group("first", "second") if day_first else match.group("second", "first")
        year = match["year"]
        century = "" if len(year) == 4 else "20" if year < "69" else "19"
        return f"{century}{year}-{month:0>2}-{day:0>2}"

    return words.str.replace(_YEAR_LAST, reorder, regex=True)


def _refuse_either_order(table: Table, parts: pd.DataFrame) -> None:
    first, second = (pd.to_numeric(parts[name]) for name in ("first", "second"))
    unclear = (first.notna() & (first != second)).to_numpy()
    complaint = "could be day or month first; give `day_first=True` or `day_first=False`"
    table.refuse(unclear, _column(table), complaint, error=UndecidedError)


def _column(table: Table) -> str:
    return "date" if "date" in table else "time"
