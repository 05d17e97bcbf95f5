"""Tell a whole log whose rows are merely out of order from one whose clock went wrong.

Sorting mends the first. It would hide the second, by shuffling different moments together. So each target's times are
read in the order of the rows, and are searched for stray times, for a change of summer time, and for a restart.
"""

import logging
from typing import NamedTuple

import numpy as np
import pandas as pd

from trackdown.core.arrays import Array, Bools, Ints
from trackdown.core.errors import InputError
from trackdown.core.tables.table import Table
from trackdown.tracking.reading.readings import Entries, members
from trackdown.tracking.times import hhmmss, summer_time
from trackdown.tracking.times.clock import DAY, EPOCH, HOUR, MINUTE, SECOND, Clock

_log = logging.getLogger(__name__)
STRAY = "is far from the times round it"
RESTART = "goes back in time, as if the clock had been reset; correct the times, or split the log there"
# A time must be this far from its neighbours' to be doubted, and this far if it has a neighbour on one side only.
JUMP, FAR = 5 * SECOND, 12 * HOUR
# So many different times in a row can be a slip. More are what the clock says.
MOST_STRAYS = 3
# At either end of a log, so can this share of it.
_STRAY_SHARE = 0.05


class _Runs(NamedTuple):
    """Stretches of times without a jump.

    Attributes
    ----------
    of_entry
        Each entry's run.
    firsts, sizes, begins, ends
        Each run's first entry, its count of different times, and its first and last time.
    """

    of_entry: Ints
    firsts: Ints
    sizes: Ints
    begins: Array
    ends: Array

    @classmethod
    def of(cls, times: Array, tolerance: float) -> "_Runs":
        steps = np.diff(times, prepend=times[0])
        of_entry = np.cumsum(np.abs(steps) > tolerance).astype(np.intp)
        sizes = np.bincount(of_entry, steps != 0).astype(np.intp)
        sizes[0] += 1
        firsts = np.flatnonzero(np.diff(of_entry, prepend=-1))
        lasts = np.append(firsts[1:], len(times)) - 1
        return cls(of_entry, firsts, sizes, times[firsts], times[lasts])


def check_days(table: Table, clock: Clock, times: Array) -> None:
    """Refuse times, once they are unwrapped, that leave a doubt about their day or their time of day."""
    if (place := hhmmss.find_leap(times, clock)) is not None:
        raise InputError(table.describe(table.rows[place], "time", hhmmss.COMPLAINT))
    if clock.period:
        steps = np.diff(times, prepend=times[0])
        has_wrapped = times.min() < 0 or times.max() >= clock.period
        unclear = (np.abs(steps) if has_wrapped else -steps) > clock.period / 2
        remedy = "on another day; add the date" if clock.period == DAY else "in another hour; add the hours"
        table.refuse(unclear, "time", f"may be {remedy}")
    elif clock.style in ("number", "duration") and "date" in table and times.max() <= DAY:
        days = table.names("date", gaps=True)[0]
        order = np.argsort(times, kind="stable")
        changes = np.flatnonzero(np.diff(days[order]))
        gaps = np.diff(times[order])
        # A stopwatch may run through midnight, but then each date begins where the last one ends.
        if len(changes) and (len(changes) > days.max() or gaps[changes].max() > max(MINUTE, 10 * np.median(gaps))):
            table.refuse(days != days[0], "time", "starts again on a new date; write it as HH:MM:SS")


def is_slip(count: int, total: int) -> bool:
    """Whether so many different times, far off at one end of a log, are likelier wrong than after a pause."""
    return count <= max(MOST_STRAYS, _STRAY_SHARE * total)


def sound_times(table: Table, entries: Entries, clock: Clock, *, live: bool) -> Entries:
    """The entries, if each target's clock ran true. `live` leaves out a stray time, which is otherwise refused."""
    is_stray = np.zeros(len(entries), np.bool_)
    for places in members(entries.targets, entries.targets.max() + 1):
        steps = np.diff(entries.times[places])
        if not steps.any() or (steps.min() >= 0 and steps.max() < HOUR and not clock.is_local):
            continue
        if np.count_nonzero(steps < 0) > np.count_nonzero(steps > 0):
            places = places[::-1]  # The newest rows come first.
        usual_step = float(np.median(np.abs(steps[steps != 0])))

        is_stray[places] = strays = _strays(entries[places], max(JUMP, 5 * usual_step))
        for row in np.unique(entries.rows[places[strays]]):
            if not live:
                remedy = "correct or delete such rows. If they merely came late, sort the rows by time"
                raise InputError(table.describe(row, "time", f"{STRAY}; {remedy}"))
            _log.warning("Skipped %s", table.describe(row, "time", STRAY))

        own = entries[places[~strays]]
        if change := summer_time.find_change(own.times, clock, usual_step):
            raise InputError(table.describe(own.rows[change.place], "time", change.complaint))
        if (place := _restart(own, clock, max(2 * SECOND, 5 * usual_step))) is not None:
            complaint = f"{RESTART}. If only the rows are out of order, sort them"
            raise InputError(table.describe(own.rows[place], "time", complaint))
    return entries.without(is_stray)


def _strays(entries: Entries, tolerance: float) -> Bools:
    """Runs that break the order of the sound runs round them, and lie far from every other reading."""
    times = entries.times
    runs = _Runs.of(times, tolerance)
    sound = _sound_runs(runs, entries.sensors, tolerance)
    if not len(sound):
        return np.zeros(len(times), np.bool_)
    begins, ends = runs.begins, runs.ends
    far = max(FAR, ends[sound].max() - begins[sound].min())
    breaks_order = np.zeros(len(begins), np.bool_)
    for run in np.setdiff1d(np.arange(len(begins)), sound):
        time, place = begins[run], np.searchsorted(sound, run)
        if place == 0:
            breaks_order[run] = time > begins[sound[0]] or (run == 0 and begins[1] - time > far)
        elif place == len(sound):
            breaks_order[run] = time < ends[sound[-1]] or (run == len(begins) - 1 and time - ends[-2] > far)
        else:
            before, after = ends[sound[place - 1]], begins[sound[place]]
            breaks_order[run] = before - tolerance <= after and not before <= time <= after
    others = np.sort(times[~breaks_order[runs.of_entry]])
    is_alone = np.searchsorted(others, begins - tolerance) == np.searchsorted(others, begins + tolerance)
    return np.asarray((breaks_order & is_alone)[runs.of_entry])


def _sound_runs(runs: _Runs, sensors: Ints, tolerance: float) -> Ints:
    """The runs that are taken on trust. Short ones are not, nor are excursions, nor slips that lie far off at an end.

    After an excursion, a sensor's clock comes back to where it would have been had it never left.
    """
    long = np.flatnonzero(runs.sizes > MOST_STRAYS)
    if len(long) < 2:
        return long
    begins, ends, sizes = runs.begins[long], runs.ends[long], runs.sizes[long]
    hole, duration = begins[2:] - ends[:-2], (ends - begins)[1:-1]
    fills_hole = (-tolerance <= hole) & (hole <= duration + 2 * tolerance)
    # Between two excursions, the true times look like one from them.
    is_smaller = sizes[1:-1] < sizes[2:] + sizes[:-2]
    is_doubted = np.zeros(len(long), np.bool_)
    heard_in = np.split(sensors, runs.firsts[1:])
    for k in np.flatnonzero(fills_hole & is_smaller) + 1:
        is_doubted[k] = np.isin(heard_in[long[k - 1]], heard_in[long[k + 1]]).any()
    for end, others in (0, slice(1, None)), (-1, slice(-1)):
        earliest, latest = begins[others].min(), ends[others].max()
        distance = max(earliest - ends[end], begins[end] - latest)
        is_doubted[end] = distance > max(FAR, latest - earliest) and is_slip(sizes[end], sizes.sum())
    return long[~is_doubted]


def _restart(entries: Entries, clock: Clock, tolerance: float) -> int | None:
    """The place at which the clock was reset, if it was. That leaves a hole in the times, or covers some twice."""
    times = entries.times
    falls = np.flatnonzero(np.diff(times) < -tolerance) + 1
    if not len(falls) or _is_sorted_by_value(entries):
        return None
    earliest_before = np.minimum.accumulate(times)[falls - 1]
    latest_after = np.maximum.accumulate(times[::-1])[::-1][falls]
    leaves_hole = earliest_before - latest_after > tolerance
    if clock.style in ("date", "digits") or times.min() > EPOCH:
        # The files of different days may be joined in any order.
        leaves_hole &= times[falls - 1] - times[falls] <= 13 * HOUR
    if leaves_hole.any():
        return int(falls[leaves_hole.argmax()])
    if (place := _lived_twice(entries, tolerance)) is None:
        return None
    return int(falls[min(int(np.searchsorted(falls, place)), len(falls) - 1)])


def _lived_twice(entries: Entries, tolerance: float) -> int | None:
    """The first entry of a run in which a sensor goes through a stretch of time that it has in another run too."""
    runs = _Runs.of(entries.times, tolerance)
    frame = pd.DataFrame({"sensor": entries.sensors, "time": entries.times, "value": entries.values})
    # Rows that are exact copies come from exports that overlap.
    counted = ~frame.duplicated().to_numpy() & (runs.sizes[runs.of_entry] > MOST_STRAYS)
    by_run = frame.assign(run=runs.of_entry)[counted].groupby(["sensor", "run"], as_index=False)
    spans = by_run.agg(begin=("time", "min"), end=("time", "max")).sort_values(["sensor", "begin"])
    reached_before = spans.groupby("sensor")["end"].cummax().groupby(spans["sensor"]).shift()
    twice = spans["run"][np.minimum(reached_before, spans["end"]) - spans["begin"] > tolerance / 2]
    return int(runs.firsts[twice.min()]) if len(twice) else None


def _is_sorted_by_value(entries: Entries) -> bool:
    """Then the order of the rows says nothing about the clock."""
    order = np.argsort(entries.sensors, kind="stable")
    steps = np.diff(entries.values[order])[np.diff(entries.sensors[order]) == 0]
    return bool(np.count_nonzero(steps) > MOST_STRAYS and ((steps >= 0).all() or (steps <= 0).all()))
