"""Signs that a clock without a time zone was put forward or back. Times are in microseconds.

Clocks change in the small hours of a weekend, in spring and in autumn of either hemisphere.
"""

from datetime import date, timedelta
from typing import NamedTuple

import numpy as np

from trackdown.core.arrays import Array
from trackdown.tracking.times.clock import DAY, HOUR, MINUTE, SECOND, Clock

_REMEDY = "add the offset to the times, such as +01:00, or Z if they are UTC"
FORWARD = f"may come after the clocks went forward; {_REMEDY}"
BACK = f"may come after the clocks went back; {_REMEDY}"
# For a day of the week, the months in which some country changes its clocks on it.
_FRIDAY, _SUNDAY = 4, 6
_FORWARD_DAYS = {_SUNDAY: (3, 9, 10), _FRIDAY: (3, 4)}
_BACK_DAYS: dict[int, tuple[int, ...]] = {_SUNDAY: (4, 10, 11)}


class Change(NamedTuple):
    """The place of the first time after a change, and which way it went."""

    place: int
    complaint: str


def find_change(times: Array, clock: Clock, usual_step: float) -> Change | None:
    """Search times that are in the order of their rows, and that are mostly `usual_step` apart in it."""
    if not clock.is_local:
        return None
    distinct, places = np.unique(times, return_index=True)
    gaps = np.diff(distinct)
    usual_gap = float(np.median(gaps)) if len(gaps) > 1 else 0.0
    for k in np.flatnonzero(gaps >= HOUR):
        if skips_an_hour(clock, int(distinct[k]), int(distinct[k + 1]), usual_gap):
            return Change(places[k + 1], FORWARD)
    margin = min(5 * max(usual_gap, SECOND), 10 * MINUTE)
    for hour in np.unique(distinct // HOUR).tolist():
        if not may_repeat(clock, hour * HOUR):
            continue
        inside = distinct[distinct // HOUR == hour]
        has_both_ends = inside[0] % HOUR <= margin and inside[-1] % HOUR >= HOUR - margin
        # The hour's end came before its start: either the rows say so, or they were sorted and left a hole.
        falls = (np.diff(times) < -HOUR / 2) & (times[1:] // HOUR == hour) & (times[:-1] // HOUR == hour)
        if falls.any() and (has_both_ends or usual_step < HOUR / 4):
            return Change(int(falls.argmax()) + 1, BACK)
        if has_both_ends and len(inside) == len(distinct) and gaps.max() > 10 * max(MINUTE, usual_gap):
            return Change(places[0], BACK)
    return None


def skips_an_hour(clock: Clock, before: int, after: int, usual_gap: float) -> bool:
    """Whether the gap between two readings is an ordinary one, and the hour that spring leaves out."""
    shortest, longest = max(HOUR, 1.5 * usual_gap), HOUR + max(10 * MINUTE, 3 * usual_gap)
    if not clock.is_local or not shortest <= after - before <= longest:
        return False
    whole_hours = range((before // HOUR + 1) * HOUR, after - HOUR + 1, HOUR)[:24]
    if clock.period:
        return any(_hour_of(start) in (1, 2) for start in whole_hours)
    return any(_hour_of(start) <= 3 and _falls_on(start, _FORWARD_DAYS) for start in whole_hours)


def may_repeat(clock: Clock, time: int) -> bool:
    """Whether a time lies in an hour that autumn brings twice."""
    return clock.is_local and not clock.period and 1 <= _hour_of(time) <= 3 and _falls_on(time, _BACK_DAYS)


def _hour_of(time: int) -> int:
    return time % DAY // HOUR


def _falls_on(time: int, months: dict[int, tuple[int, ...]]) -> bool:
    if not 0 < time // DAY < 100_000:
        return False
    day = date(1970, 1, 1) + timedelta(time // DAY)
    return day.month in months.get(day.weekday(), ())
