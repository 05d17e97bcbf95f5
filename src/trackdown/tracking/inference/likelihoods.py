"""From readings to a likelihood for each cell."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from trackdown.core.arrays import Array, Floats, Ints
from trackdown.core.errors import InputError
from trackdown.core.jit import kernel
from trackdown.hmm import Emission, Evidence
from trackdown.tracking.reading.readings import Readings
from trackdown.tracking.sites.site import Site

# Student's t with these degrees of freedom, and flat beyond so many scales: an absurd reading says nothing.
TAILS = 6.0
_FLAT_BEYOND = {"signal": 6.0, "range": 15.0, "fix": 15.0, "proximity": 0.0}
_FALSE_ALARMS, _MISSES = 0.002, 0.05
# A lasting error is forgotten over the time that the target takes to go this far.
_LASTING_METRES = 1.0
_LEAST_LOG = -130.0


class Laws:
    """A site's sensors as tables over its cells."""

    def __init__(self, site: Site) -> None:
        if not isinstance(site, Site):
            raise InputError(f"the site must be a Site, from `fit` or `Site.load`, not {type(site).__name__}")
        plan, sensors = site.plan, site.sensors
        self.site = site
        self.n_cells = plan.grid.n_cells
        self._origin = plan.origin
        self.kinds = np.array([sensor.kind for sensor in sensors])
        self.expected = np.array([sensor.expected(plan) for sensor in sensors], np.float32)
        self._x, self._y = (plan.centres - plan.origin).T.astype(np.float32, order="C")
        # A target is anywhere within its cell, which a sharp sensor would notice.
        spreads = np.array([np.hypot(each.spread, 0.3 * plan.cell * (each.kind != "signal")) for each in sensors])
        skews = np.array([sensor.skew for sensor in sensors])
        self._over, self._under = ((skews**way / spreads / TAILS**0.5).astype(np.float32)[:, None] for way in (1, -1))
        self._caps = np.array([[_FLAT_BEYOND[sensor.kind] ** 2 / TAILS] for sensor in sensors], np.float32)
        self._lasting = np.array([sensor.lasting for sensor in sensors])
        self._memory = _LASTING_METRES / site.motion.speed * 1e6

    def weights(self, readings: Readings, heard: Floats) -> Floats:
        """How much news each reading is, given that its sensor's recent ones shared part of its error.

        `heard` is (2, sensors), starts as zeros, and carries on from one call to the next.
        """
        recent = np.empty(len(readings))
        _count_recent(readings.times.astype(np.float64), readings.sensors, self._memory, heard, recent)
        return np.asarray(1 / (1 + 2 * self._lasting[readings.sensors] * recent))

    def check(self, readings: Readings) -> None:
        """Refuse a log in which most readings are absurd for every cell: its track would be a guess."""
        kinds = self.kinds[readings.sensors]
        which = readings.sensors
        tolerances = np.sqrt(self._caps[:, 0])
        highest = self.expected.max(axis=1) + tolerances / self._over[:, 0]
        lowest = self.expected.min(axis=1) - tolerances / self._under[:, 0]
        absurd = ((readings.values > highest[which]) | (readings.values < lowest[which])) & (kinds != "proximity")
        if (fixes := kinds == "fix").any():
            x, y = readings.values[fixes] - self._origin[0], readings.second_values[fixes] - self._origin[1]
            outside = np.hypot(x - x.clip(self._x.min(), self._x.max()), y - y.clip(self._y.min(), self._y.max()))
            absurd[fixes] = outside > (tolerances / self._over[:, 0])[which[fixes]]
        for kind in np.unique(kinds[absurd]):
            if (count := np.count_nonzero(absurd & (kinds == kind))) >= max(10, 0.75 * np.count_nonzero(kinds == kind)):
                example = readings.values[absurd & (kinds == kind)][0]
                raise InputError(
                    f"{count:,} {kind} readings, such as {example:g}, fit no place; check their unit and sign"
                )

    def logs(self, readings: Readings, weights: Floats, bounds: Ints) -> Array:
        """The log-likelihood of each cell for each tick ``bounds[k]:bounds[k + 1]`` of the readings; the best is 0."""
        totals = np.zeros((len(bounds) - 1, self.n_cells), np.float32)
        owners = np.repeat(np.arange(len(bounds) - 1), np.diff(bounds))
        for span in _whole_ticks(bounds - bounds[0], max(1, 2**18 // self.n_cells)):
            part = slice(bounds[0] + span.start, bounds[0] + span.stop)
            ticks = owners[span]
            adder = sparse.csr_array((weights[part].astype(np.float32), (ticks - ticks[0], np.arange(len(ticks)))))
            totals[ticks[0] : ticks[-1] + 1] += adder @ self._each(readings[part])
        return np.asarray(np.maximum(totals - totals.max(axis=1, keepdims=True), _LEAST_LOG))

    def _each(self, readings: Readings) -> Array:
        which = readings.sensors
        values = readings.values.clip(-1e9, 1e9)[:, None]
        fixes, detections = (self.kinds[which] == kind for kind in ("fix", "proximity"))
        errors = values.astype(np.float32) - self.expected[which]
        if fixes.any():
            x = values[fixes] - self._origin[0]
            y = readings.second_values[fixes, None].clip(-1e9, 1e9) - self._origin[1]
            errors[fixes] = np.hypot(x.astype(np.float32) - self._x, y.astype(np.float32) - self._y)
        errors = np.maximum(errors * self._over[which], errors * -self._under[which])
        np.minimum(np.square(errors, out=errors), self._caps[which], out=errors)
        errors += 1
        logs: Array = np.log(errors, out=errors)
        logs *= np.float32(-(TAILS + 1 + fixes[:, None]) / 2)
        chances = _FALSE_ALARMS + (1 - _FALSE_ALARMS - _MISSES) * self.expected[which[detections]]
        logs[detections] = np.log(np.where(values[detections] > 0, chances, 1 - chances))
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
        self.n_states = len(site.chain[0])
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
        for first in range(0, self.n_states - 1, by_cell.shape[1]):
            table[:, first : first + by_cell.shape[1]] = by_cell
        table[:, -1] = between
        return table

    def log_likelihoods(self, observations: Array) -> Floats:
        return self._by_state(self.cell_logs(observations), 0.0 if self._leaps else -np.inf)

    def evidence(self, observations: Array) -> Evidence:
        table = self._by_state(np.exp(self.cell_logs(observations), dtype=np.float64), float(self._leaps))
        return Evidence.from_probabilities(table)


@kernel
def _count_recent(times: Floats, sensors: Ints, memory: float, heard: Floats, recent: Floats) -> None:
    for k in range(len(times)):
        sensor = sensors[k]
        recent[k] = heard[1, sensor] * np.exp(min(heard[0, sensor] - times[k], 0.0) / memory)
        heard[0, sensor], heard[1, sensor] = times[k], recent[k] + 1
