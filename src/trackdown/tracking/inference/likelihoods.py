"""From readings to a likelihood for each cell.

A reading's error e on a cell is its distance from what the sensor's law expects there. It follows Student's t with
v degrees of freedom, with one scale s above the law and another below it:

    log p(e) = -(v + dimensions) / 2 * log(1 + (e / s)^2 / v) + constant

Far out it is flat, so that an absurd reading says nothing. A tick's log-likelihood is the sum over its readings, each
weighted by how much news it is.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse

from trackdown.core.arrays import Array, Bools, Floats, Ints
from trackdown.core.errors import InputError
from trackdown.core.jit import kernel
from trackdown.hmm import Emission, Evidence
from trackdown.tracking.reading.readings import Readings
from trackdown.tracking.sites.motion import Timing
from trackdown.tracking.sites.site import Site, chain_of

# Student's t with these degrees of freedom, and flat beyond so many scales: an absurd reading says nothing.
TAILS = 6.0
_FLAT_BEYOND = {"signal": 6.0, "range": 15.0, "fix": 15.0, "proximity": 0.0}
_FALSE_ALARMS, _MISSES = 0.002, 0.05
# A lasting error is forgotten over the time that the target takes to go this far.
_LASTING_METRES = 1.0
_LEAST_LOG = -130.0


class Memory(NamedTuple):
    """For each sensor: when it last heard one target, and how many of its readings were recent then."""

    times: Floats
    counts: Floats


class Laws:
    """A site's sensors as tables over its cells. They are in single precision, which halves the time.

    Attributes
    ----------
    kinds : (sensors,)
    expected : (sensors, cells)
        As `Sensor.expected`.
    """

    def __init__(self, site: Site) -> None:
        if not isinstance(site, Site):
            raise InputError(f"the site must be a Site, from `fit` or `Site.load`, not {type(site).__name__}")
        plan, sensors = site.plan, site.sensors
        self.site = site
        self.timing = Timing.of(site.motion, plan)
        self.n_cells = plan.grid.n_cells
        self.kinds = np.array([sensor.kind for sensor in sensors])
        self.expected = np.array([sensor.expected(plan) for sensor in sensors], np.float32)
        self._origin = plan.origin
        self._x, self._y = (plan.centres - plan.origin).T.astype(np.float32, order="C")
        # A target is anywhere within its cell, which a sharp sensor would notice.
        spreads = np.hypot([sensor.spread for sensor in sensors], 0.3 * plan.cell * (self.kinds != "signal"))
        skews = np.array([sensor.skew for sensor in sensors])
        # What turns an error above, or below, the law into e / (s sqrt(v)); and the most that its square counts for.
        self._above = (skews / spreads / TAILS**0.5).astype(np.float32)[:, None]
        self._below = (1 / skews / spreads / TAILS**0.5).astype(np.float32)[:, None]
        self._caps = np.array([[_FLAT_BEYOND[sensor.kind] ** 2 / TAILS] for sensor in sensors], np.float32)
        self._lasting = np.array([sensor.lasting for sensor in sensors])
        self._time_to_forget = _LASTING_METRES / site.motion.speed * 1e6

    def no_memory(self) -> Memory:
        """That of a target which has not been heard yet."""
        return Memory(*np.zeros((2, len(self.kinds))))

    def weights(self, readings: Readings, memory: Memory) -> Floats:
        """How much news each reading is, given that its sensor's recent ones shared part of its error.

        The `memory` is brought up to date, for the next call.
        """
        recent = np.empty(len(readings))
        _count_recent(readings.times.astype(np.float64), readings.sensors, self._time_to_forget, *memory, recent)
        return np.asarray(1 / (1 + 2 * self._lasting[readings.sensors] * recent))

    def absurd(self, readings: Readings) -> Bools:
        """Which readings lie where the law is flat, on every cell."""
        which, kinds = readings.sensors, self.kinds[readings.sensors]
        flat_above, flat_below = ((np.sqrt(self._caps) / scale)[:, 0] for scale in (self._above, self._below))
        highest, lowest = self.expected.max(axis=1) + flat_above, self.expected.min(axis=1) - flat_below
        absurd: Bools = (readings.values > highest[which]) | (readings.values < lowest[which])
        if (fixes := kinds == "fix").any():
            x, y = readings.values[fixes] - self._origin[0], readings.second_values[fixes] - self._origin[1]
            outside = np.hypot(x - x.clip(self._x.min(), self._x.max()), y - y.clip(self._y.min(), self._y.max()))
            absurd[fixes] = outside > flat_above[which[fixes]]
        absurd[kinds == "proximity"] = False
        return absurd

    def logs(self, readings: Readings, weights: Floats, bounds: Ints) -> Array:
        """The log-likelihood of each cell for each tick ``bounds[k]:bounds[k + 1]`` of the readings; the best is 0."""
        totals = np.zeros((len(bounds) - 1, self.n_cells), np.float32)
        tick_of = np.repeat(np.arange(len(bounds) - 1), np.diff(bounds))
        for span in _whole_ticks(bounds - bounds[0], max(1, 2**18 // self.n_cells)):
            part = slice(bounds[0] + span.start, bounds[0] + span.stop)
            ticks = tick_of[span]
            # Row k of this matrix adds up the readings of the span's k-th tick, with their weights.
            indptr = np.searchsorted(ticks, np.arange(ticks[0], ticks[-1] + 2))
            entries = weights[part].astype(np.float32), np.arange(len(ticks)), indptr
            adder = sparse.csr_array(entries, shape=(len(indptr) - 1, len(ticks)))
            totals[ticks[0] : ticks[-1] + 1] += adder @ self._logs_of_each(readings[part])
        return np.asarray(np.maximum(totals - totals.max(axis=1, keepdims=True), _LEAST_LOG))

    def _logs_of_each(self, readings: Readings) -> Array:
        """(readings, cells). The steps work in place, since this is most of the time that a dense log takes."""
        which = readings.sensors
        values = readings.values.clip(-1e9, 1e9)[:, None]
        fixes, detections = (self.kinds[which] == kind for kind in ("fix", "proximity"))
        errors = values.astype(np.float32) - self.expected[which]
        if fixes.any():
            x = values[fixes] - self._origin[0]
            y = readings.second_values[fixes, None].clip(-1e9, 1e9) - self._origin[1]
            errors[fixes] = np.hypot(x.astype(np.float32) - self._x, y.astype(np.float32) - self._y)
        scaled = np.maximum(errors * self._above[which], errors * -self._below[which])
        np.minimum(np.square(scaled, out=scaled), self._caps[which], out=scaled)
        scaled += 1
        logs: Array = np.log(scaled, out=scaled)
        dimensions = 1 + fixes[:, None]
        logs *= np.float32(-(TAILS + dimensions) / 2)
        if detections.any():
            detected = _FALSE_ALARMS + (1 - _FALSE_ALARMS - _MISSES) * self.expected[which[detections]]
            logs[detections] = np.log(np.where(values[detections] > 0, detected, 1 - detected))
        return logs


def _whole_ticks(bounds: Ints, size: int) -> Iterator[slice]:
    """Spans of up to `size` readings. A tick is cut only by its own length, so it always adds up alike."""
    start = 0
    while start < bounds[-1]:
        stop = bounds[np.searchsorted(bounds, start + size, "right") - 1]
        stop = stop if stop > start else start + size
        yield slice(start, stop)
        start = stop


class Ticks(Emission):
    """One target's readings as an emission whose observations are the ticks' numbers, so none is stored twice.

    With `leaps` False the state between leaps is impossible, and a path can never cross a wall.
    """

    def __init__(
        self, site: Site, laws: Laws, readings: Readings, weights: Floats, bounds: Ints, *, leaps: bool = True
    ) -> None:
        self.n_states = len(chain_of(site)[0])
        self._laws = laws
        self._readings = readings
        self._weights = weights
        self._bounds = bounds
        self._leaps = leaps

    def cell_logs(self, ticks: Array) -> Array:
        """For consecutive ticks."""
        return self._laws.logs(self._readings, self._weights, self._bounds[ticks[0] : ticks[-1] + 2])

    def _by_state(self, by_cell: Array, between: float) -> Floats:
        table = np.empty((len(by_cell), self.n_states))
        by_mode = table[:, :-1].reshape(len(by_cell), -1, self._laws.n_cells)
        by_mode[:] = by_cell.astype(np.float64, copy=False)[:, None]
        table[:, -1] = between
        return table

    def log_likelihoods(self, observations: Array) -> Floats:
        return self._by_state(self.cell_logs(observations), 0.0 if self._leaps else -np.inf)

    def evidence(self, observations: Array) -> Evidence:
        table = self._by_state(np.exp(self.cell_logs(observations), dtype=np.float64), float(self._leaps))
        return Evidence.from_probabilities(table)


@kernel(work=lambda times, *_: 3 * len(times))
def _count_recent(
    times: Floats, sensors: Ints, time_to_forget: float, last_times: Floats, counts: Floats, recent: Floats
) -> None:
    """How many readings each one's sensor had before it, with each counting for less the older it is."""
    for k in range(len(times)):
        sensor = sensors[k]
        age = max(times[k] - last_times[sensor], 0.0)
        recent[k] = counts[sensor] * np.exp(-age / time_to_forget)
        last_times[sensor], counts[sensor] = times[k], recent[k] + 1
