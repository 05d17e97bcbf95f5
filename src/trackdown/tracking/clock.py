"""A log's times as whole microseconds, and back in the log's own form."""

import logging
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from trackdown.core.arrays import Array, Floats
from trackdown.core.errors import InputError
from trackdown.core.tables import Table
from trackdown.tracking import dates
from trackdown.tracking.units import MICROSECONDS, time_unit

_log = logging.getLogger(__name__)
MAX_TICKS = 5_000_000
_TIME_OF_DAY = r"\d{1,2}:\d\d(:\d\d(\.\d+)?)?( ?[AaPp][Mm])?"
_TWO_FIELDS = r"\d{1,2}:\d\d(\.\d+)?"
_ENOUGH_READINGS = 10
_MOST_HERTZ = 500


@dataclass(frozen=True)
class Clock:
    """`unit` is that of numbers; or "date", with its time `zone`; or "time of day"."""

    unit: str
    zone: Any = None

    def write(self, microseconds: Array) -> Any:
        """Times as the log has them: numbers, timestamps, or text."""
        if self.unit in MICROSECONDS:
            return microseconds / MICROSECONDS[self.unit]
        stamps = pd.to_datetime(microseconds, unit="us", utc=self.zone is not None)
        if self.unit == "time of day":
            return stamps.strftime("%H:%M:%S.%f").str[:-3]
        return stamps if self.zone is None else stamps.tz_convert(self.zone)


def tick_count(microseconds: float, tick: float) -> int:
    """How many ticks cover a stretch of time; an error if that is absurd."""
    if microseconds / tick > MAX_TICKS:
        raise InputError(
            f"the times span {microseconds / 3.6e9:,.1f} hours, which is more than {MAX_TICKS:,} steps of "
            f"{tick / 1e6:.3g} s; look for a wrong time or speed, give --time-unit, or split the log"
        )
    return int(np.ceil(microseconds / tick - 1e-9))


def check_pace(times: Array, *, unit_known: bool) -> None:
    """Refuse one sensor's sorted times if only a wrong unit, or lost digits, can explain them."""
    if len(times) < _ENOUGH_READINGS:
        return
    gaps = np.diff(np.unique(times))
    if len(times) >= _ENOUGH_READINGS * (len(gaps) + 1) and gaps.min(initial=60e6) >= 60e6:
        raise InputError(
            f"one sensor has {len(times):,} readings at only {len(gaps) + 1:,} different times, as if a spreadsheet "
            "had dropped digits; save them in full, or confirm the times with --time-unit"
        )
    if not unit_known and len(times) > _MOST_HERTZ * (span := (times[-1] - times[0]) / 1e6):
        raise InputError(
            f"one sensor has {len(times):,} readings within {span:.3g} seconds; give the times' unit with "
            "--time-unit, which for a spreadsheet's numbers is days"
        )


def doubt_seconds(times: Array) -> None:
    """Warn where bare numbers, which count as seconds, look like a stopwatch's milliseconds."""
    gaps = np.diff(np.unique(times))
    if len(gaps) >= 100 and times[-1] < 1e15 and gaps.mean() >= 10e6 and not (times % 10**6).any():
        hours = (times[-1] - times[0]) / 3.6e9
        _log.warning("As seconds, the times span %.1f hours; if they are milliseconds, give --time-unit ms", hours)


def read_times(table: Table, unit: str | None, day_first: bool | None) -> tuple[Array, Clock]:
    """The column "time", joined to a column "date" if there is one."""
    if unit is not None and unit not in MICROSECONDS:
        raise InputError(f"the time's unit must be one of {', '.join(MICROSECONDS)}, not {unit!r}")
    cells = table.frame["time"]
    if pd.api.types.is_timedelta64_dtype(cells):
        cells = table.frame["time"] = cells.dt.total_seconds()
        unit = "s"
    table.refuse(cells.isna().to_numpy(), "time", "is blank")
    if pd.api.types.is_datetime64_any_dtype(cells):
        return _from_stamps(pd.DatetimeIndex(cells))
    # Dates are the minority's business: one of them among numbers is a cell that is no number.
    if (
        pd.api.types.is_numeric_dtype(cells)
        or cells.iloc[:99].astype(str).str.contains(r":|\d[-/]\d|\dT\d").mean() <= 0.5
    ):
        return _from_numbers(table, table.numbers("time"), unit or time_unit(table))
    words = cells.astype(str).str.strip().str.replace(r"(:\d\d),(\d)", r"\1.\2", regex=True)
    if "date" not in table and words.str.fullmatch(_TWO_FIELDS).all():
        return _from_two_fields(table, words, unit)
    if words.str.fullmatch(_TIME_OF_DAY).all():
        if "date" not in table:
            return _within_a_day(table, words, 86_400e6)
        words = table.frame["date"].astype(str).str.strip() + " " + words
    return _from_stamps(dates.parse(table, words, day_first))


def _from_numbers(table: Table, values: Floats, unit: str | None) -> tuple[Array, Clock]:
    if unit is None and 1.9e13 < np.median(values) < 2.2e13:
        # 20240304140500. As epoch milliseconds it would lie six centuries ahead.
        words = pd.Series(values, table.frame.index).map("{:.2f}".format)
        return _from_stamps(dates.parse(table, words.str[:8] + "T" + words.str[8:], None))
    unit = unit or _guess_unit(values)
    table.refuse(np.abs(values) * MICROSECONDS[unit] > 2**62, "time", "is too large to be a time")
    times = np.rint(values * MICROSECONDS[unit]).astype(np.int64)
    if "date" in table and times.max() <= 86_400e6:
        other_day = np.diff(pd.factorize(table.frame["date"])[0], prepend=0) != 0
        table.refuse(other_day & _falls_back(times, 0), "time", "starts again on a new date; write it as HH:MM:SS")
    return times, Clock(unit)


def _guess_unit(values: Floats) -> str:
    middle = float(np.median(values))
    gaps = np.diff(np.unique(values[:1000]))
    if 30_000 < middle < 70_000 and len(gaps) > 9 and np.median(gaps) < 1e-4:
        raise InputError("the times look like a spreadsheet's day numbers; say so with --time-unit days, or else s")
    # Epoch times of our century have a size that gives their unit away.
    return "ns" if middle > 1e17 else "us" if middle > 1e14 else "ms" if middle > 1e11 else "s"


def _from_two_fields(table: Table, words: Any, unit: str | None) -> tuple[Array, Clock]:
    header = table.written.get("time", "").lower()
    if unit == "s" or "ss" in header or words.str.contains(".", regex=False).any():
        return _within_a_day(table, "00:" + words.str.replace(r"^(\d):", r"0\1:", regex=True), 3600e6)
    if unit == "min" or "hh" in header:
        return _within_a_day(table, words, 86_400e6)
    raise InputError(
        f"a time such as {words.iloc[0]!r} could end in seconds or in minutes; say which with --time-unit s or min"
    )


def _within_a_day(table: Table, words: Any, period: float) -> tuple[Array, Clock]:
    times = _from_stamps(dates.parse(table, "1970-01-01 " + words, None))[0]
    remedy = "on the next day; add the date" if period > 3600e6 else "in the next hour; add the hours"
    table.refuse(_falls_back(times, period / 2), "time", f"may be {remedy}")
    return times, Clock("time of day")


def _falls_back(times: Array, by: float) -> Array:
    return np.diff(times, prepend=times[0]) < -by


def _from_stamps(stamps: Any) -> tuple[Array, Clock]:
    return np.asarray(stamps.as_unit("us").asi8), Clock("date", stamps.tz)
