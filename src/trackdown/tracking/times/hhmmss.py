"""Signs that bare numbers are times of day without their colons, such as 140559.5, and not seconds.

As seconds they leap by 40 at each new minute and by 4,040 at each new hour. As a time of day they take an ordinary
step there. Times are in microseconds, as they were read.
"""

import numpy as np

from trackdown.core.arrays import Array, Bools
from trackdown.tracking.times.clock import DAY, HOUR, MINUTE, SECOND, Clock

COMPLAINT = "looks like HHMMSS; if it is, call the column 'time (HHMMSS)', and if not, give `time_unit='s'`"
_HUNDRED = 100 * SECOND
_MOST_USUAL_GAP = 10 * SECOND


def find_leap(times: Array, clock: Clock) -> int | None:
    """The place of a time just after a leap, if all are times of day and most leaps are ordinary steps."""
    if not clock.guessed or times.max() // _HUNDRED == times.min() // _HUNDRED or not _is_time_of_day(times).all():
        return None
    distinct, places = np.unique(times, return_index=True)
    if len(distinct) < 3:
        return None
    before = np.roll(distinct, 1)  # The greatest comes before the least at midnight.
    leaps = _leaps(before, distinct, float(np.median(np.diff(distinct))))
    new_hundreds = np.count_nonzero(np.diff(distinct // _HUNDRED))
    # A stopwatch that has one pause, from 60 to 100, is likelier than a log that begins just after midnight.
    least = 2 if distinct[0] < _HUNDRED and not leaps[0] else 1
    return int(places[leaps.argmax()]) if leaps.sum() >= max(least, new_hundreds / 2) else None


def is_leap(clock: Clock, first: int, before: int, after: int) -> bool:
    """Whether a jump in a stream that began at `first` is the end of a minute, and the stream's first such end."""
    if not clock.guessed or first < _HUNDRED or first // _HUNDRED != before // _HUNDRED:
        return False
    return bool(_leaps(np.array(before), np.array(after), usual_gap=SECOND))


def _leaps(before: Array, after: Array, usual_gap: float) -> Bools:
    """Where a step goes on to another hundred, and is an ordinary one if it is between two times of day."""
    step = (_as_time_of_day(after) - _as_time_of_day(before)) % DAY
    is_ordinary = (step <= 2 * SECOND + 3 * usual_gap) & (usual_gap < _MOST_USUAL_GAP)
    is_valid = _is_time_of_day(before) & _is_time_of_day(after)
    return np.asarray(is_ordinary & is_valid & (before // _HUNDRED != after // _HUNDRED))


def _is_time_of_day(times: Array) -> Bools:
    hours, minutes = divmod(times // _HUNDRED, 100)
    return np.asarray((times >= 0) & (hours < 24) & (minutes < 60) & (times % _HUNDRED < MINUTE))


def _as_time_of_day(times: Array) -> Array:
    hours, minutes = divmod(times // _HUNDRED, 100)
    return np.asarray(hours * HOUR + minutes * MINUTE + times % _HUNDRED)
