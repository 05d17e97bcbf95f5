"""Signs that a clock without a time zone was put forward or back. Times are in microseconds.

Clocks change in the small hours of a weekend, in spring and in autumn of either hemisphere.
"""

from datetime import date, timedelta

from trackdown.tracking.times.clock import DAY, HOUR, MINUTE, Clock

FORWARD = "may come after the clocks went forward; add the offset to the times, such as +01:00, or Z if they are UTC"
BACK = "may come after the clocks went back; add the offset to the times, such as +01:00, or Z if they are UTC"
_FRIDAY, _SUNDAY = 4, 6


def skips_an_hour(clock: Clock, before: int, after: int, usual_gap: float) -> bool:
    """Whether the gap between two readings is an ordinary one, and the hour that spring leaves out."""
    gap = after - before
    if not clock.is_local or not max(HOUR, 1.5 * usual_gap) <= gap <= HOUR + max(10 * MINUTE, 3 * usual_gap):
        return False
    for start in range((before // HOUR + 1) * HOUR, after - HOUR + 1, HOUR)[:24]:
        if clock.period:
            if start % DAY // HOUR in (1, 2):
                return True
        elif start % DAY // HOUR <= 3 and _falls_on(start, {_SUNDAY: (3, 9, 10), _FRIDAY: (3, 4)}):
            return True
    return False


def may_repeat(clock: Clock, time: int) -> bool:
    """Whether a time lies in an hour that autumn brings twice."""
    return (
        clock.is_local and not clock.period and 1 <= time % DAY // HOUR <= 3 and _falls_on(time, {_SUNDAY: (4, 10, 11)})
    )


def _falls_on(time: int, months: dict[int, tuple[int, ...]]) -> bool:
    if not 0 < time // DAY < 100_000:
        return False
    day = date(1970, 1, 1) + timedelta(time // DAY)
    return day.month in months.get(day.weekday(), ())
