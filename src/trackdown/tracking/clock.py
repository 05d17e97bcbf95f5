"""A log's times as whole microseconds, and back in the log's own form."""

import re
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from trackdown.core.arrays import Array
from trackdown.core.errors import InputError
from trackdown.core.tables import Table

MAX_TICKS = 5_000_000
UNITS = {"s": 1e6, "ms": 1e3, "us": 1.0, "ns": 1e-3, "min": 6e7, "h": 3.6e9, "days": 8.64e10}
_DAY_FIRST_OR_NOT = r"^(\d{1,2})([./-])(\d{1,2})[./-](\d{4}|\d{2})\b"
_TIME_OF_DAY = r"\d{1,2}:\d\d(:\d\d(\.\d+)?)?( ?[AaPp][Mm])?"


@dataclass(frozen=True)
class Clock:
    """`unit` is that of numbers; or "date", with its time `zone`; or "time of day"."""

    unit: str
    zone: Any = None

    def write(self, microseconds: Array) -> Any:
        """Times as the log has them: numbers, timestamps, or text."""
        if self.unit in UNITS:
            return microseconds / UNITS[self.unit]
        stamps = pd.to_datetime(microseconds, unit="us", utc=self.zone is not None)
        if self.unit == "time of day":
            return stamps.strftime("%H:%M:%S.%f").str[:-3]
        return stamps if self.zone is None else stamps.tz_convert(self.zone)


def tick_count(microseconds: float, tick: float) -> int:
    """How many ticks cover a stretch of time; an error if that is absurd."""
    if microseconds / tick > MAX_TICKS:
        raise InputError(
            f"the times span {microseconds / 3.6e9:,.1f} hours, which is more than {MAX_TICKS:,} steps; "
            "look for a wrong time, give --time-unit, or split the log"
        )
    return int(np.ceil(microseconds / tick - 1e-9))


def read_times(table: Table, unit: str | None, day_first: bool | None) -> tuple[Array, Clock]:
    """The column "time", joined to a column "date" if there is one."""
    if unit is not None and unit not in UNITS:
        raise InputError(f"the time's unit must be one of {', '.join(UNITS)}, not {unit!r}")
    cells = table.frame["time"]
    if pd.api.types.is_timedelta64_dtype(cells):
        cells = table.frame["time"] = cells.dt.total_seconds()
    table.refuse(cells.isna().to_numpy(), "time", "is blank")
    if pd.api.types.is_datetime64_any_dtype(cells):
        return _from_stamps(pd.DatetimeIndex(cells))
    # Dates are the minority's business: one of them among numbers is a cell that is no number.
    if (
        pd.api.types.is_numeric_dtype(cells)
        or cells.iloc[:99].astype(str).str.contains(r":|\d[-/]\d|\dT\d").mean() <= 0.5
    ):
        values = table.numbers("time")
        unit = unit or _unit_of(table, values)
        table.refuse(np.abs(values) * UNITS[unit] > 2**62, "time", "is too large to be a time")
        return np.rint(values * UNITS[unit]).astype(np.int64), Clock(unit)
    words = cells.astype(str).str.strip().str.replace(r"(:\d\d),(\d)", r"\1.\2", regex=True)
    if words.str.fullmatch(_TIME_OF_DAY).all():
        if "date" not in table:
            times = _from_stamps(_parse(table, "1970-01-01 " + words))[0]
            table.refuse(np.diff(times, prepend=times[0]) < -4.32e10, "time", "may be on the next day; add the date")
            return times, Clock("time of day")
        words = table.frame["date"].astype(str).str.strip() + " " + words
    return _from_stamps(_parse(table, _year_first(table, words, day_first)))


def _unit_of(table: Table, values: Array) -> str:
    named = re.search(
        r"(?:[\s_(\[]|time|stamp)(s|ms|us|ns|min|h|days)[)\]]?\s*$", table.written.get("time", "").lower()
    )
    if named and not table.written["time"].lower().strip().endswith(("times", "stamps")):
        return named[1]
    middle, gaps = float(np.median(values)), np.diff(np.unique(values[:1000]))
    if 30_000 < middle < 70_000 and len(gaps) > 9 and np.median(gaps) < 1e-4:
        raise InputError("the times look like a spreadsheet's day numbers; say so with --time-unit days, or else s")
    # Epoch times of our century have a size that gives their unit away.
    return "ns" if middle > 1e17 else "us" if middle > 1e14 else "ms" if middle > 1e11 else "s"


def _year_first(table: Table, words: Any, day_first: bool | None) -> Any:
    if not words.str.match(_DAY_FIRST_OR_NOT).any():
        return words
    parts = words.str.extract(_DAY_FIRST_OR_NOT)
    first, second = pd.to_numeric(parts[0]), pd.to_numeric(parts[2])
    if day_first is None:
        day_first = bool((first > 12).any() or (parts[1] == ".").all())
        if not day_first and not (second > 12).any():
            unclear = (first.notna() & (first != second)).to_numpy()
            table.refuse(
                unclear,
                "date" if "date" in table else "time",
                "could be day or month first; give --day-first or --month-first",
            )

    def reorder(match: re.Match[str]) -> str:
        day, month = (match[1], match[3]) if day_first else (match[3], match[1])
        return f"{match[4] if len(match[4]) == 4 else '20' + match[4]}-{month:0>2}-{day:0>2}"

    return words.str.replace(_DAY_FIRST_OR_NOT, reorder, regex=True)


def _parse(table: Table, words: Any) -> Any:
    zoned = words.str.contains(r"(?::\d\d|T\d{4,6})(?:\.\d+)? ?(?:[Zz]|UTC|GMT|[+-]\d\d:?(?:\d\d)?)$").to_numpy()
    stamps = pd.to_datetime(words, format="ISO8601", utc=True, errors="coerce")
    # Other spellings are read one by one, which is slow; they must name their year.
    odd = stamps.isna() & words.str.contains(r"\d{4}.*\d:\d") & ~words.str.match(r"\d{4}-(?:1[3-9]|[2-9]\d)")
    with warnings.catch_warnings(action="ignore"):
        stamps = stamps.dt.as_unit("us").fillna(
            pd.to_datetime(words[odd], format="mixed", utc=True, errors="coerce").dt.as_unit("us")
        )
    table.refuse(stamps.isna().to_numpy(), "time", "is not a time; use seconds, or ISO 8601")
    table.refuse(zoned != zoned[0], "time", "differs from the first row in having a time zone or not")
    index = pd.DatetimeIndex(stamps)
    return index.tz_convert(pd.Timestamp(words.iloc[0]).tz) if zoned[0] else index.tz_localize(None)


def _from_stamps(stamps: Any) -> tuple[Array, Clock]:
    return np.asarray(stamps.as_unit("us").asi8), Clock("date", stamps.tz)
