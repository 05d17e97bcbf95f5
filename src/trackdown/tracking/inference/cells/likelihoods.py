"""From readings to a likelihood at each knot.

A tick's log-likelihood is the sum over its readings of what each one's `Kind` gives, weighted by how much news it is.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from math import hypot
from typing import NamedTuple

import numpy as np

from trackdown.core.arrays import Array, Bools, Floats, Ints
from trackdown.core.jit import kernel
from trackdown.core.running.threads import spans
from trackdown.tracking.reading.readings import Readings
from trackdown.tracking.sites.kinds import Kind, Scales
from trackdown.tracking.sites.knots import knots_of, stride_for
from trackdown.tracking.sites.sensor import Sensor, law_at
from trackdown.tracking.sites.site import Site

# Whether a sensor is heard says much the same as how loudly, and so counts for less.
_HEARING_WEIGHT = 0.3
# Where the maps are in doubt, errors are wider. That makes a place less likely, but people do go where no survey did.
_DOUBT_WEIGHT = 0.8


class Memory(NamedTuple):
    """For each sensor: when it last heard one target, and how many of its readings were recent then."""

    times: Floats
    counts: Floats


class Laws:
    """A site's sensors as tables over its knots. They are in single precision, which halves the time.

    Attributes
    ----------
    kinds
        Those that the site has; `kind_of` has each sensor's place among them.
    spreads, skews : (sensors,)
        The scale and the skew of each one's errors.
    """

    def __init__(self, site: Site) -> None:
        sensors, area, coverage = site.sensors, site._area, site._coverage
        strides = {each.stride for each in sensors if each.shadows is not None}
        self.knots = knots = knots_of(
            area, coverage.stride if coverage else min(strides or [stride_for(area, len(sensors))])
        )
        names = sorted({each.kind for each in sensors})
        self.kinds = [Kind.named(name) for name in names]
        self.kind_of = np.searchsorted(names, [each.kind for each in sensors])
        self.is_signal = np.array([each.kind == "signal" for each in sensors])
        # A target is anywhere within its square, which a sharp sensor would notice.
        self._sensors = [
            replace(each, noise=hypot(each.spread, 0.3 * knots.size))
            if Kind.named(each.kind)._noise_is_length
            else each
            for each in sensors
        ]
        self._area = area
        self.spreads = np.array([each.spread for each in self._sensors])
        self.skews = np.array([each.skew for each in sensors])
        self._tables, self._row_of = [], np.empty(len(sensors), np.intp)
        for number, name in enumerate(names):
            own = np.flatnonzero(self.kind_of == number)
            self._row_of[own] = np.arange(len(own))
            rows = [self._at_knots(self._sensors[sensor]) for sensor in own]
            self._tables.append(np.array(rows, np.complex128 if name == "fix" else np.float32))
            if name == "signal":
                self._lowest, self._highest = self._tables[-1].min(axis=1), self._tables[-1].max(axis=1)

        self._sharpness = None if coverage is None else (1 / np.sqrt(1 + coverage.doubt)).astype(np.float32)
        self._hearing = None if coverage is None else coverage.hearing
        self._in_scans = coverage is not None and coverage.in_scans
        heard = 0.002 + 0.95 * np.arange(256) / 255
        self._if_heard, self._if_unheard = (_HEARING_WEIGHT * np.log([heard, 1 - heard])).astype(np.float32)

    def _at_knots(self, sensor: Sensor) -> Array:
        law = law_at(sensor, self.knots.points, self.knots.floors, self._area.floors)
        if sensor.shadows is None or sensor.stride == self.knots.stride:
            return law if sensor.shadows is None else law + sensor.shadows
        by_cell = sensor.shadows[knots_of(self._area, sensor.stride).of_cell]
        return np.asarray(law + np.bincount(self.knots.of_cell, by_cell) / np.bincount(self.knots.of_cell))

    @cached_property
    def _silence(self) -> Array:
        """The log-likelihood of a scan that hears nothing."""
        assert self._hearing is not None
        return np.asarray(sum(self._if_unheard[row] for row in self._hearing))

    def by_kind(self, readings: Readings) -> Iterator[tuple[int, Ints | slice, Array]]:
        """For each kind among the readings: its number, which readings are of it, and their values."""
        kind_of = self.kind_of[readings.sensors]
        for number, kind in enumerate(self.kinds):
            own = np.flatnonzero(kind_of == number) if len(self.kinds) > 1 else slice(None)
            if len(values := readings.values[own].clip(-1e12, 1e12)):
                if kind.name == "fix":
                    yield number, own, values + 1j * readings.second_values[own].clip(-1e12, 1e12)
                else:
                    yield number, own, values.astype(np.float32)

    def expected(self, number: int, sensors: Ints) -> Array:
        """What some sensors of one kind read at each knot, (sensors, knots)."""
        return np.asarray(self._tables[number][self._row_of[sensors]])

    def deviations(self, readings: Readings, knots: Ints) -> Floats:
        """How many times its sensor's noise each reading is off at its knot; NaN for a detection, which has none."""
        errors = np.full(len(readings), np.nan)
        for number, own, values in self.by_kind(readings):
            kind, table = self.kinds[number], self._tables[number]
            if kind.name != "proximity":
                expected = table[self._row_of[readings.sensors[own]], knots[own]]
                errors[own] = kind.errors(values, expected) / (2**0.5 if kind.name == "fix" else 1)
        skews = self.skews[readings.sensors]
        return np.asarray(errors * np.where(errors > 0, skews, 1 / skews) / self.spreads[readings.sensors])

    def absurd(self, readings: Readings, leeway: float) -> Bools:
        """Which signals lie where the law is flat at every knot, and by more than the `leeway` in dB."""
        absurd = np.zeros(len(readings), np.bool_)
        for number, own, values in self.by_kind(readings):
            kind, sensors = self.kinds[number], readings.sensors[own]
            if kind.name == "signal":
                rows = self._row_of[sensors]
                flat, skews = kind.flat_beyond * self.spreads[sensors], self.skews[sensors]
                absurd[own] = (values > self._highest[rows] + flat / skews + leeway) | (
                    values < self._lowest[rows] - flat * skews - leeway
                )
        return absurd

    def logs(self, readings: Readings, weights: Floats, bounds: Ints, noise: Floats | None = None) -> Array:
        """The log-likelihood of each knot for each tick ``bounds[k]:bounds[k + 1]`` of the readings; the best is 0.

        `noise` has a factor for each sensor's.
        """
        count = len(self.knots.points)
        totals = np.zeros((len(bounds) - 1, count), np.float32)
        tick_of = np.repeat(np.arange(len(bounds) - 1), np.diff(bounds))
        in_scans = self._scan_shares(readings) if self._in_scans else None
        for span in spans(len(tick_of), max(1, 2**16 // count)):
            part = slice(bounds[0] + span.start, bounds[0] + span.stop)
            logs = self._logs_of_each(readings[part], noise, None if in_scans is None else in_scans[part])
            _add_rows(logs, weights[part].astype(np.float32), tick_of[span], totals)
        totals -= totals.max(axis=1, keepdims=True)
        return totals

    def _scan_shares(self, readings: Readings) -> Array:
        """Each reading's share of its scan, or 0 if it came alone, so that the others' silence means nothing."""
        _, scan_of, sizes = np.unique(readings.times, return_inverse=True, return_counts=True)
        return np.where(sizes > 1, 1 / sizes, 0).astype(np.float32)[scan_of]

    def _logs_of_each(self, readings: Readings, noise: Floats | None, in_scans: Array | None) -> Array:
        """(readings, knots)."""
        logs = np.empty((len(readings) if len(self.kinds) > 1 else 0, len(self.knots.points)), np.float32)
        for number, own, values in self.by_kind(readings):
            kind, sensors = self.kinds[number], readings.sensors[own]
            spreads, skews = self.spreads[sensors] * (1 if noise is None else noise[sensors]), self.skews[sensors]
            scales = Scales(*((each / spreads).astype(np.float32)[:, None] for each in (skews, 1 / skews)))
            if kind.name == "signal" and self._sharpness is not None:
                scales = Scales(*(each * self._sharpness for each in scales))
            part = kind._log_likelihoods(values[:, None], self.expected(number, sensors), scales)
            if kind.name == "signal":
                self._add_coverage(part, sensors, None if in_scans is None else in_scans[own])
            if len(self.kinds) == 1:
                return part
            logs[own] = part
        return logs

    def _add_coverage(self, logs: Array, sensors: Ints, in_scans: Array | None) -> None:
        if self._sharpness is not None:
            logs += _DOUBT_WEIGHT * np.log(self._sharpness)
        if self._hearing is not None:
            shares = np.zeros(len(sensors), np.float32) if in_scans is None else in_scans
            _add_hearing(logs, self._hearing, sensors, shares, self._if_heard, self._if_unheard, self._silence)


def news(
    readings: Readings, bounds: Ints, memory: Memory, time_to_forget: float, lasting: float, shared: float
) -> Floats:
    """How much of a fresh reading each one is worth.

    Its error is partly that of its sensor's recent readings, and partly that of the other sensors in its tick. The
    `memory` is brought up to date.
    """
    recent, company = np.empty(len(readings)), np.empty(len(bounds) - 1)
    _count_alike(readings.times.astype(np.float64), readings.sensors, bounds, time_to_forget, *memory, recent, company)
    return np.asarray(1 / (1 + 2 * lasting * recent) / (1 + shared * np.repeat(company, np.diff(bounds))))


@kernel
def _add_rows(logs: Array, weights: Array, ticks: Ints, totals: Array) -> None:
    for k in range(len(logs)):
        for knot in range(logs.shape[1]):
            totals[ticks[k], knot] += weights[k] * logs[k, knot]


@kernel(work=lambda logs, *_: 3 * logs.size)
def _add_hearing(
    logs: Array, hearing: Array, sensors: Ints, shares: Array, if_heard: Array, if_unheard: Array, silence: Array
) -> None:
    """A scan starts out as one that heard nothing, and each of its readings takes its own sensor out of that."""
    for k in range(len(logs)):
        in_scan = np.float32(shares[k] > 0)
        for knot in range(logs.shape[1]):
            often = hearing[sensors[k], knot]
            logs[k, knot] += if_heard[often] - in_scan * if_unheard[often] + shares[k] * silence[knot]


@kernel(work=lambda times, *_: 6 * len(times), allocates=True)
def _count_alike(
    times: Floats,
    sensors: Ints,
    bounds: Ints,
    time_to_forget: float,
    last_times: Floats,
    counts: Floats,
    recent: Floats,
    company: Floats,
) -> None:
    """How many readings each one's sensor had before it, the older the less; and each tick's sensors, less one."""
    last_ticks = np.full(len(counts), -1)
    for tick in range(len(bounds) - 1):
        different = 0
        for k in range(bounds[tick], bounds[tick + 1]):
            sensor = sensors[k]
            recent[k] = counts[sensor] * np.exp(-max(times[k] - last_times[sensor], 0.0) / time_to_forget)
            last_times[sensor], counts[sensor] = times[k], recent[k] + 1
            different += last_ticks[sensor] != tick
            last_ticks[sensor] = tick
        company[tick] = different - 1
