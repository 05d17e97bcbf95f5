"""Refuse times that only a wrong unit, or lost digits, can explain."""

import logging

import numpy as np
from scipy.spatial import KDTree

from trackdown.core.arrays import Array
from trackdown.core.errors import InputError
from trackdown.tracking.inference.plausibility import plausible_places
from trackdown.tracking.reading.readings import Readings
from trackdown.tracking.sites.site import Site
from trackdown.tracking.times.clock import EPOCH, HOUR, MINUTE, SECOND, Clock

_log = logging.getLogger(__name__)
_ENOUGH_READINGS = 10
_MOST_HERTZ = 500
# Bluetooth advertises no faster than this. A reading a second, with times in minutes, looks faster.
_MOST_SIGNAL_HERTZ = 50
# Above this rate the target's speed is looked at.
_SUSPECT_HERTZ = 10
# Readings enough to place a target roughly, and the metres by which two such places may differ for nothing.
_BLOCK, _SLACK = 32, 1.0
_PAIRS = 12
_MOMENT = 0.3
# A target is too fast at so many times the site's speed, but never at a pace, in m/s, that the tracker can learn.
_TOO_FAST, _NEVER_TOO_FAST = 6, 8.0


def check_pace(readings: Readings, clock: Clock, site: Site) -> None:
    """Judge by the sensor and the target that have the most readings."""
    sources = readings.targets * len(site.sensors) + readings.sensors
    distinct, counts = np.unique(sources, return_counts=True)
    busiest = distinct[counts.argmax()]
    target, sensor = divmod(busiest, len(site.sensors))
    times = np.sort(readings.times[sources == busiest])
    if len(times) < _ENOUGH_READINGS:
        return
    gaps = np.diff(times)
    gaps = gaps[gaps > 0]
    if len(times) >= _ENOUGH_READINGS * (len(gaps) + 1) and gaps.min(initial=MINUTE) >= MINUTE:
        raise InputError(
            f"one sensor has {len(times):,} readings at only {len(gaps) + 1:,} different times, as if a spreadsheet "
            "had dropped digits; save them in full, or confirm the times with `time_unit`"
        )
    if not clock.guessed:
        return
    # The size of an epoch time shows its unit. Smaller numbers could be in any.
    any_unit = times[-1] < EPOCH
    if any_unit and len(gaps):
        check_digits(np.unique(readings.times), np.median(gaps))
    seconds = (times[-1] - times[0]) / SECOND
    most_hertz = _MOST_SIGNAL_HERTZ if any_unit and site.sensors[sensor].kind == "signal" else _MOST_HERTZ
    if len(times) > most_hertz * seconds:
        raise InputError(
            f"one sensor has {len(times):,} readings within {seconds:.3g} seconds; give the times' unit, such as "
            "`time_unit='min'`, or days for a spreadsheet's numbers, or s if the sensor is that quick"
        )
    if any_unit and len(times) > _SUSPECT_HERTZ * seconds:
        own = readings[readings.targets == target]
        _check_speed(own[own.order()], site)


def check_digits(times: Array, sensor_gap: float) -> None:
    """Look at the different times, in order, for the marks of other ways to write them."""
    gaps = np.diff(times)
    # The days from 1900 to our own time, with steps of under ten seconds.
    if 30_000 * SECOND < times[0] < 70_000 * SECOND and np.median(gaps) < 1e-4 * SECOND:
        raise InputError("the times look like a spreadsheet's day numbers; say so with `time_unit='days'`, or else s")
    if gaps.mean() >= 2 * SECOND and not (times % SECOND).any():
        hours = (times[-1] - times[0]) / HOUR
        if sensor_gap >= 100 * SECOND:
            raise InputError(
                f"the times could be milliseconds, or seconds that span {hours:,.1f} hours; "
                "say which with `time_unit='ms'` or `time_unit='s'`"
            )
        if len(gaps) >= 100 and gaps.mean() >= 10 * SECOND:
            _log.warning(
                "As seconds, the times span %.1f hours; if they are milliseconds, give `time_unit='ms'`", hours
            )


def _check_speed(readings: Readings, site: Site) -> None:
    """Minutes that are taken for seconds make a walker cross the plan in a moment.

    It places the target by two blocks of readings, a moment apart, and takes the least way between those places.
    """
    times = readings.times
    firsts = np.arange(max(len(times) - 2 * _BLOCK, 0))
    laters = np.maximum(np.searchsorted(times, times[firsts] + _MOMENT * SECOND), firsts + _BLOCK)
    count = np.count_nonzero(laters + _BLOCK <= len(times))
    if not count:
        return
    speeds = []
    for first in np.unique(np.linspace(0, count - 1, _PAIRS).astype(np.intp)):
        pair = readings[np.r_[first : first + _BLOCK, laters[first] : laters[first] + _BLOCK]]
        here, there = plausible_places(site, pair[:_BLOCK]), plausible_places(site, pair[_BLOCK:])
        if not len(here) or not len(there):
            continue
        way = np.min(KDTree(here).query(there)[0]) - _SLACK
        seconds = (pair.times[_BLOCK:].mean() - pair.times[:_BLOCK].mean()) / SECOND
        speeds.append(way / max(seconds, _MOMENT))
    limit = max(_TOO_FAST * site.motion.speed, _NEVER_TOO_FAST)
    if len(speeds) > 2 and (least := float(np.quantile(speeds, 0.7))) > limit:
        raise InputError(
            f"if the times are seconds, the target moves at {least:.0f} m/s or more; give their unit, such as "
            "`time_unit='min'`, or a higher `speed`"
        )
