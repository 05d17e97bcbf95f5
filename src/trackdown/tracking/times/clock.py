"""A log's times as whole microseconds, and back in the log's own form."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone, tzinfo
from typing import Any, Literal, cast
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from trackdown.core.arrays import Array
from trackdown.core.errors import InputError
from trackdown.core.tables.numerals import Words
from trackdown.core.tables.table import Table
from trackdown.tracking.reading.columns import LogFormat
from trackdown.tracking.reading.units import MICROSECONDS, TIME_UNITS, time_unit
from trackdown.tracking.times import dates

MAX_TICKS = 5_000_000
SECOND, MINUTE, HOUR, DAY = 10**6, 60 * 10**6, 3600 * 10**6, 86_400 * 10**6
# Numbers from here on count from 1970, and not from the start of a log.
EPOCH = 10**9 * SECOND
_TIME_OF_DAY = r"\d{1,2}:\d\d(:\d\d(\.\d+)?)?( ?[AaPp][Mm])?"
_TWO_FIELDS = r"\d{1,2}:\d\d(\.\d+)?"
_DURATION = r"\d+ days? \d\d:\d\d:\d\d(\.\d+)?"
_NO_NUMBER = r".*(:|\d[-/]\d|\dT\d).*"
_VOTERS = 25
_PERIODS = {"time of day": DAY, "hhmmss": DAY, "minutes and seconds": HOUR}


@dataclass(frozen=True)
class Clock:
    """How a log writes its times. Once that is known, each row can be read by itself.

    Attributes
    ----------
    unit
        Of numbers.
    guessed
        Nothing but the want of a unit says that the numbers are seconds.
    zone, day_first
        Of dates. The latter is None while every date has read the same either way.
    """

    style: Literal["number", "duration", "digits", "date", "time of day", "hhmmss", "minutes and seconds"]
    unit: str = "s"
    guessed: bool = False
    zone: tzinfo | None = None
    day_first: bool | None = None

    @classmethod
    def of(cls, table: Table, form: LogFormat) -> "Clock":
        """The clock of the column "time", joined to a column "date" if there is one."""
        cells = _filled(table)
        if cells.dtype.kind == "m":
            return cls("duration")
        if cells.dtype.kind == "M":
            return cls("date", zone=cells.dt.tz)
        if cells.dtype.kind in "iuf":
            return cls._of_numbers(table, form)
        return cls._of_text(table, form)

    @classmethod
    def _of_text(cls, table: Table, form: LogFormat) -> "Clock":
        # The first rows vote, so that one date among numbers is a cell that is no number.
        head = table[:_VOTERS]
        words = _words(head)

        def most(pattern: str) -> bool:
            return 2 * sum(bool(re.fullmatch(pattern, word)) for word in words.tolist()) > len(words)

        if not most(_NO_NUMBER):
            return cls._of_numbers(table, form)
        if most(_DURATION):
            return cls("duration")
        if "date" not in table and most(_TWO_FIELDS):
            return cls._of_two_fields(table, _words(table), form.time_unit)
        if "date" not in table and most(_TIME_OF_DAY):
            return cls("time of day")
        words, day_first = _with_dates(head, words), form.day_first
        if day_first is None and dates.has_year_last(words):
            day_first = dates.is_day_first(table, _with_dates(table, _words(table)))
        return cls("date", zone=dates.zone_of(head, words, day_first), day_first=day_first)

    @classmethod
    def _of_numbers(cls, table: Table, form: LogFormat) -> "Clock":
        if form.time_unit is None and re.search(r"(?<!d)(?<!d[ _T])hhmmss", table.written.get("time", ""), re.I):
            return cls("hhmmss")
        if unit := form.time_unit or time_unit(table):
            return cls("number", unit)
        middle = float(np.median(table.numbers("time", TIME_UNITS["s"])))
        if 1.9e13 < middle < 2.2e13:
            return cls("digits")  # 20240304140500. As epoch milliseconds it would lie six centuries ahead.
        # Epoch times of our century have a size that gives their unit away.
        unit = "ns" if middle > 1e17 else "us" if middle > 1e14 else "ms" if middle > 1e11 else "s"
        return cls("number", unit, guessed=unit == "s")

    @classmethod
    def _of_two_fields(cls, table: Table, words: Words, unit: str | None) -> "Clock":
        header = table.written.get("time", "").lower()
        if unit == "s" or "ss" in header or words.str.contains(".", regex=False).any():
            return cls("minutes and seconds")
        if unit != "min" and "hh" not in header:
            remedy = "say which with `time_unit='s'` or `time_unit='min'`"
            raise InputError(f"a time such as {words.iloc[0]!r} could end in seconds or in minutes; {remedy}")
        return cls("time of day")

    def content(self) -> dict[str, Any]:
        """Plain values, for an archive. A zone is kept by its name, or else as its seconds ahead of UTC."""
        zone = getattr(self.zone, "key", None) or getattr(self.zone, "zone", None)
        if self.zone is not None and zone is None:
            zone = (pd.Timestamp(0, tz=self.zone).utcoffset() or timedelta()).total_seconds()
        return {**vars(self), "zone": zone}

    @classmethod
    def from_content(cls, content: Mapping[str, Any]) -> "Clock":
        """Undo `content`."""
        zone = content["zone"]
        if zone is not None:
            zone = ZoneInfo(zone) if isinstance(zone, str) else timezone(timedelta(seconds=zone))
        return cls(**{**content, "zone": zone})

    @property
    def period(self) -> int | None:
        """The microseconds after which the clock starts again, if it does."""
        return _PERIODS.get(self.style)

    @property
    def is_local(self) -> bool:
        """Whether it may follow summer time without saying so."""
        return self.style in ("date", "digits", "time of day", "hhmmss") and self.zone is None

    def read(self, table: Table) -> Array:
        """Each row's time."""
        cells = _filled(table)
        if self.style == "number":
            values = table.numbers("time", TIME_UNITS[self.unit])
            table.refuse(np.abs(values) > 2**62 / MICROSECONDS[self.unit], "time", "is too large to be a time")
            return np.asarray(np.rint(values * MICROSECONDS[self.unit]).astype(np.int64))
        if self.style == "duration":
            if cells.dtype.kind != "m":
                table.refuse(~_words(table).str.fullmatch(_DURATION).to_numpy(), "time", "is not a duration")
                cells = pd.to_timedelta(_words(table))
            return np.asarray(pd.TimedeltaIndex(cells).round("us").as_unit("us").asi8)
        if self.style == "date" and cells.dtype.kind == "M" and (cells.dt.tz is None) == (self.zone is None):
            return np.asarray(pd.DatetimeIndex(cells).as_unit("us").asi8)
        return np.asarray(dates.parse(table, self._in_full(table), self.day_first, zoned=self.zone is not None).asi8)

    def read_one(self, value: object) -> int | None:
        """The time of a plain number or datetime that suits this clock, quickly; or None, for `read` to decide."""
        if self.style == "number" and isinstance(value, int | float) and abs(value) < 2**62 / MICROSECONDS[self.unit]:
            return round(float(value) * MICROSECONDS[self.unit])
        if self.style == "date" and type(value) in (datetime, pd.Timestamp):
            stamp = pd.Timestamp(cast("datetime", value))
            return int(stamp.as_unit("us").asm8.view(np.int64)) if (stamp.tz is None) == (self.zone is None) else None
        return None

    def _in_full(self, table: Table) -> Words:
        """Each row's time as text, with a date."""
        if self.style == "digits":
            words = pd.Series(table.numbers("time"), table.frame.index).map("{:.2f}".format)
            return words.str[:8] + "T" + words.str[8:]
        if self.style == "hhmmss":
            return pd.Series(table.numbers("time"), table.frame.index).map("19700101T{:013.6f}".format)
        words = _words(table)
        if self.style == "date":
            return _with_dates(table, words)
        pattern = _TIME_OF_DAY if self.style == "time of day" else _TWO_FIELDS
        table.refuse(~words.str.fullmatch(pattern).to_numpy(), "time", "is not a time like the others")
        if self.style == "time of day":
            return "1970-01-01 " + words
        return "1970-01-01 00:" + words.str.replace(r"^(\d):", r"0\1:", regex=True)

    def unwrap(self, times: Array, previous: int | None = None) -> Array:
        """Carry times of day on past midnight, where one row is just before it and the next just after."""
        if self.period is None or not len(times):
            return times
        turns, before = divmod(int(times[0]) if previous is None else previous, self.period)
        steps = np.diff(times, prepend=before)
        margin = self.period - self.period // 24
        forwards, backwards = np.cumsum(steps <= -margin), np.cumsum(steps >= margin)
        return np.asarray(times + self.period * (turns + forwards - backwards))

    def write(self, microseconds: Array) -> "Array | pd.Index[Any]":
        """Times as the log has them: numbers, timestamps, or text."""
        if self.style in ("number", "duration"):
            return microseconds / MICROSECONDS[self.unit]
        stamps = pd.DatetimeIndex(microseconds.astype("datetime64[us]"))
        if self.period:
            return stamps.strftime("%H:%M:%S.%f").str[:-3]
        return stamps if self.zone is None else stamps.tz_localize("UTC").tz_convert(self.zone)


def tick_count(microseconds: float, tick: float) -> int:
    """How many ticks cover a stretch of time; an error if that is absurd."""
    if microseconds / tick > MAX_TICKS:
        raise InputError(
            f"the times span {microseconds / HOUR:,.1f} hours, which is more than {MAX_TICKS:,} steps of "
            f"{tick / SECOND:.3g} s; look for a wrong time, give `time_unit` or a longer `step`, or split the log"
        )
    return int(np.ceil(microseconds / tick - 1e-9))


def _filled(table: Table) -> "pd.Series[Any]":
    cells = table.frame["time"]
    table.refuse(np.asarray(pd.isna(cells.array)), "time", "is blank")
    return cells


def _words(table: Table) -> Words:
    """The times as text, with a point before any fraction of a second."""
    return table.frame["time"].astype(str).str.strip().str.replace(r"(:\d\d),(\d)", r"\1.\2", regex=True)


def _with_dates(table: Table, words: Words) -> Words:
    """Times of day gain the date that their row has in a column of its own."""
    if "date" in table:
        days = table.frame["date"].astype(str).fillna("").str.strip().str.replace(r"[ T]00:00:00$", "", regex=True)
        words = words.where(~words.str.match(r"\d{1,2}:\d\d"), days + " " + words)
    return dates.tidy(words)
