"""Tell a whole log whose rows are merely out of order from one whose clock went wrong.

Sorting mends the first. It would hide the second, by shuffling different moments together.
"""

import logging

import numpy as np
import pandas as pd

from trackdown.core.arrays import Array, Bools, Ints
from trackdown.core.errors import InputError
from trackdown.core.tables.table import Table
from trackdown.tracking.reading.readings import Entries, members
from trackdown.tracking.times import summer_time
from trackdown.tracking.times.clock import DAY, EPOCH, HOUR, MINUTE, SECOND, Clock

_log = logging.getLogger(__name__)
STRAY = "is far from the times round it"
RESTART = "goes back in time, as if the clock had been reset; correct the times, or split the log there"
# A time must be this far from its neighbours' to be doubted, and this far if it has a neighbour on one side only.
JUMP, FAR = 5 * SECOND, 12 * HOUR
# So many different times in a row can be a slip. More are what the clock says.
MOST_STRAYS = 3


def check_wraps(table: Table, clock: Clock, times: Array) -> None:
    """Refuse unwrapped times of day that leave a doubt about their day."""
    if clock.period:
        steps = np.diff(times, prepend=times[0])
        has_wrapped = times.min() < 0 or times.max() >= clock.period
        doubtful = (np.abs(steps) if has_wrapped else -steps) > clock.period / 2
        remedy = "on another day; add the date" if clock.period == DAY else "in another hour; add the hours"
        table.refuse(doubtful, "time", f"may be {remedy}")
    elif clock.style in ("number", "duration") and "date" in table and times.max() <= DAY:
        days = table.names("date", gaps=True)[0]
        order = np.argsort(times, kind="stable")
        changes = np.flatnonzero(np.diff(days[order]))
        gaps = np.diff(times[order])
        # A stopwatch may run through midnight, but then each date begins where the last one ends.
        if len(changes) and (len(changes) > days.max() or gaps[changes].max() > max(MINUTE, 10 * np.median(gaps))):
            table.refuse(days != days[0], "time", "starts again on a new date; write it as HH:MM:SS")


def sound_times(table: Table, entries: Entries, clock: Clock, *, live: bool) -> Entries:
    """The entries, if each target's clock ran true. `live` leaves out a stray time, which is otherwise refused."""
    kept = np.ones(len(entries), np.bool_)
    for places in members(entries.targets, entries.targets.max() + 1):
        steps = np.diff(entries.times[places])
        if not steps.any():
            continue
        if np.count_nonzero(steps < 0) > np.count_nonzero(steps > 0):
            places = places[::-1]
        usual = float(np.median(np.abs(steps[steps != 0])))
        if steps.min() >= 0 and steps.max() < HOUR and not clock.is_local:
            continue
        strays = _strays(entries.times[places], max(JUMP, 5 * usual))
        for row in np.unique(entries.rows[places[strays]]):
            if not live:
                raise InputError(table.describe(row, "time", f"{STRAY}; correct it, or delete the row"))
            _log.warning("Skipped %s", table.describe(row, "time", STRAY))
        kept[places[strays]] = False
        own = entries[places[~strays]]
        if fault := _clock_change(own.times, clock, usual) or _restart(own, clock, max(2 * SECOND, 5 * usual)):
            raise InputError(table.describe(own.rows[fault[0]], "time", fault[1]))
    return entries if kept.all() else entries[kept]


def _runs(times: Array, tolerance: float) -> tuple[Ints, Ints, Ints]:
    """Stretches without a jump: each entry's run, each run's first entry, and how many times each has."""
    steps = np.diff(times, prepend=times[0])
    runs = np.cumsum(np.abs(steps) > tolerance).astype(np.intp)
    firsts = np.flatnonzero(np.diff(runs, prepend=-1))
    return runs, firsts, np.bincount(runs, steps != 0).astype(np.intp) + (np.arange(len(firsts)) == 0)


def _strays(times: Array, tolerance: float) -> Bools:
    """Short runs that break the order of the rows round them, and lie far from every other reading."""
    runs, firsts, sizes = _runs(times, tolerance)
    stray = np.zeros(len(firsts), np.bool_)
    long = np.flatnonzero(sizes > MOST_STRAYS)
    if not len(long):
        return np.asarray(stray[runs])
    lasts = np.append(firsts[1:], len(times)) - 1
    far = max(FAR, np.ptp(times[sizes[runs] > MOST_STRAYS]))
    for run in np.flatnonzero(sizes <= MOST_STRAYS):
        place = np.searchsorted(long, run)
        before = times[lasts[long[place - 1]]] if place else None
        after = times[firsts[long[place]]] if place < len(long) else None
        time = times[firsts[run]]
        if before is not None and after is not None:
            stray[run] = before - tolerance <= after and not before <= time <= after
        elif before is not None:
            stray[run] = time < before or (time - times[firsts[run] - 1] > far and run == len(firsts) - 1)
        else:
            stray[run] = time > after or (times[lasts[run] + 1] - time > far and run == 0)
    others = np.sort(times[~stray[runs]])
    near = np.searchsorted(others, times[firsts] - tolerance) < np.searchsorted(others, times[firsts] + tolerance)
    return np.asarray((stray & ~near)[runs])


def _clock_change(times: Array, clock: Clock, usual: float) -> tuple[int, str] | None:
    if not clock.is_local:
        return None
    steps = np.diff(times)
    distinct, places = np.unique(times, return_index=True)
    gaps = np.diff(distinct)
    pace = float(np.median(gaps)) if len(gaps) > 1 else 0.0
    for k in np.flatnonzero(gaps >= max(HOUR, 1.5 * pace)):
        if summer_time.skips_an_hour(clock, int(distinct[k]), int(distinct[k + 1]), pace):
            return places[k + 1], summer_time.FORWARD
    for hour in np.unique(distinct // HOUR).tolist():
        if not summer_time.may_repeat(clock, hour * HOUR):
            continue
        inside = distinct[distinct // HOUR == hour]
        edge = min(max(5 * pace, JUMP), 10 * MINUTE)
        has_both_ends = inside[0] % HOUR <= edge and inside[-1] % HOUR >= HOUR - edge
        # The hour's end came before its start: either the rows say so, or they were sorted and left a hole.
        falls = (steps < -HOUR / 2) & (times[1:] // HOUR == hour) & (times[:-1] // HOUR == hour)
        if falls.any() and (has_both_ends or usual < HOUR / 4):
            return int(falls.argmax()) + 1, summer_time.BACK
        if has_both_ends and len(inside) == len(distinct) and gaps.max() > max(10 * MINUTE, 10 * pace):
            return places[0], summer_time.BACK
    return None


def _restart(entries: Entries, clock: Clock, tolerance: float) -> tuple[int, str] | None:
    times = entries.times
    falls = np.flatnonzero(np.diff(times) < -tolerance) + 1
    if not len(falls) or _is_sorted_by_value(entries):
        return None
    complaint = f"{RESTART}. If only the rows are out of order, sort them"
    # All before a fall is later than all after it, with a hole between. Dated files may be joined in any order.
    holes = np.minimum.accumulate(times)[falls - 1] - np.maximum.accumulate(times[::-1])[::-1][falls]
    is_dated = clock.style in ("date", "digits") or times.min() > EPOCH
    suspect = (holes > tolerance) & ~(is_dated & (times[falls - 1] - times[falls] > 13 * HOUR))
    if suspect.any():
        return falls[suspect.argmax()], complaint
    # One sensor lives through the same stretch twice. Rows that are exact copies come from overlapping exports.
    runs, firsts, sizes = _runs(times, tolerance)
    frame = pd.DataFrame({"sensor": entries.sensors, "time": times, "value": entries.values})
    frame = frame.assign(run=runs)[~frame.duplicated().to_numpy() & (sizes[runs] > MOST_STRAYS)]
    spans = frame.groupby(["sensor", "run"], as_index=False)["time"].agg(["min", "max"]).sort_values(["sensor", "min"])
    reached = spans.groupby("sensor")["max"].cummax().groupby(spans["sensor"]).shift()
    twice = spans[np.minimum(reached, spans["max"]) - spans["min"] > tolerance / 2]
    if not len(twice):
        return None
    return falls[min(np.searchsorted(falls, firsts[twice["run"].min()]), len(falls) - 1)], complaint


def _is_sorted_by_value(entries: Entries) -> bool:
    order = np.argsort(entries.sensors, kind="stable")
    steps = np.diff(entries.values[order])[np.diff(entries.sensors[order]) == 0]
    return bool(np.count_nonzero(steps) > MOST_STRAYS and ((steps >= 0).all() or (steps <= 0).all()))
