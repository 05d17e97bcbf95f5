"""Refuse times that only a wrong unit, or lost digits, can explain."""

import logging

import numpy as np
from scipy.spatial import KDTree

from trackdown.core.arrays import Array
from trackdown.core.errors import InputError
from trackdown.tracking.inference.likelihoods import Laws
from trackdown.tracking.reading.readings import Readings
from trackdown.tracking.times.clock import EPOCH, MINUTE, SECOND, Clock

_log = logging.getLogger(__name__)
_ENOUGH_READINGS = 10
_MOST_HERTZ = 500
# Bluetooth advertises no faster than this. A reading a second, with times in minutes, looks faster.
_MOST_SIGNAL_HERTZ = 50
_DOUBTFUL_HERTZ = 10
# Readings enough to place a target roughly, and how far a place's log-likelihood may be from the best.
_BLOCK, _PLAUSIBLE = 32, 3.0
_PAIRS = 12
_TOO_FAST = 6


def check_pace(readings: Readings, clock: Clock, laws: Laws) -> None:
    """Look at the sensor and the target that have the most readings."""
    sources = readings.targets * len(laws.site.sensors) + readings.sensors
    distinct, counts = np.unique(sources, return_counts=True)
    busiest = distinct[counts.argmax()]
    times = np.sort(readings.times[sources == busiest])
    if len(times) < _ENOUGH_READINGS:
        return
    gaps = np.diff(times)
    gaps = gaps[gaps > 0]
    if len(times) >= _ENOUGH_READINGS * (len(gaps) + 1) and gaps.min(initial=MINUTE) >= MINUTE:
        raise InputError(
            f"one sensor has {len(times):,} readings at only {len(gaps) + 1:,} different times, as if a spreadsheet "
            "had dropped digits; save them in full, or confirm the times with --time-unit"
        )
    if not clock.guessed:
        return
    target, sensor = divmod(busiest, len(laws.site.sensors))
    span, is_epoch = (times[-1] - times[0]) / SECOND, times[-1] >= EPOCH
    if not is_epoch:
        _check_digits(readings.times, gaps)
    if len(times) > _MOST_HERTZ * span or (
        not is_epoch and laws.kinds[sensor] == "signal" and len(times) > _MOST_SIGNAL_HERTZ * span
    ):
        raise InputError(
            f"one sensor has {len(times):,} readings within {span:.3g} seconds; give the times' unit, such as "
            "--time-unit min, or days for a spreadsheet's numbers, or s if the sensor is that quick"
        )
    if not is_epoch and len(times) > _DOUBTFUL_HERTZ * span:
        own = readings[readings.targets == target]
        _check_speed(own[own.order()], laws)


def _check_digits(times: Array, sensor_gaps: Array) -> None:
    times = np.unique(times)
    if not len(gaps := np.diff(times)) or not len(sensor_gaps):
        return
    if 30_000 * SECOND < times[0] < 70_000 * SECOND and np.median(gaps) < 100:
        raise InputError("the times look like a spreadsheet's day numbers; say so with --time-unit days, or else s")
    if times[0] >= 100 * SECOND and times[-1] < 240_000 * SECOND and (times % (100 * SECOND) < MINUTE).all():
        leaps = gaps[np.diff(times // (100 * SECOND)) > 0]
        if len(leaps) and np.median(gaps) < 10 * SECOND and np.median(leaps) <= 42 * SECOND + 3 * np.median(gaps):
            raise InputError("the times look like HHMMSS; write them as HH:MM:SS, or else give --time-unit s")
    if gaps.mean() >= 2 * SECOND and not (times % SECOND).any():
        hours = (times[-1] - times[0]) / 3.6e9
        if np.median(sensor_gaps) >= 100 * SECOND:
            raise InputError(
                f"the times could be milliseconds, or seconds that span {hours:,.1f} hours; "
                "say which with --time-unit ms or s"
            )
        if len(gaps) >= 100 and gaps.mean() >= 10 * SECOND:
            _log.warning("As seconds, the times span %.1f hours; if they are milliseconds, give --time-unit ms", hours)


def _check_speed(readings: Readings, laws: Laws) -> None:
    """Minutes that are taken for seconds make a walker cross the plan in a moment."""
    plan, speed = laws.site.plan, laws.site.motion.speed
    times = readings.times
    starts = np.arange(max(len(times) - 2 * _BLOCK, 0))
    laters = np.maximum(np.searchsorted(times, times[starts] + 0.3 * SECOND), starts + _BLOCK)
    count = np.count_nonzero(laters + _BLOCK <= len(times))
    speeds = []
    for start in np.unique(np.linspace(0, count - 1, _PAIRS).astype(np.intp)) if count else ():
        pair = readings[np.r_[start : start + _BLOCK, laters[start] : laters[start] + _BLOCK]]
        logs = laws.logs(pair, np.ones(len(pair)), np.array([0, _BLOCK, 2 * _BLOCK]))
        here, there = (plan.centres[row > -_PLAUSIBLE] for row in logs)
        least = np.min(KDTree(here).query(there)[0]) - 2 * plan.cell
        seconds = (pair.times[_BLOCK:].mean() - pair.times[:_BLOCK].mean()) / SECOND
        speeds.append(least / max(seconds, 0.3))
    if len(speeds) > 2 and (least := float(np.quantile(speeds, 0.7))) > _TOO_FAST * speed:
        raise InputError(
            f"if the times are seconds, the target moves at {least:.0f} m/s or more; give their unit, such as "
            "--time-unit min, or a higher --speed"
        )
