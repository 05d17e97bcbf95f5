"""Track on cells: the histogram filter with the site's laws, under a calibration that is learned."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from math import ceil
from typing import NamedTuple

import numpy as np

from trackdown import histogram
from trackdown.core.arrays import Array, Floats, Ints
from trackdown.core.running.threads import spans
from trackdown.tracking.inference.cells import gaits, learning
from trackdown.tracking.inference.cells.learning import Calibration, Fit
from trackdown.tracking.inference.cells.likelihoods import Laws, Memory, news
from trackdown.tracking.inference.cells.margins import Margins, misfits_of, unsteadiness
from trackdown.tracking.inference.cells.summary import Summary, summarise
from trackdown.tracking.inference.method import Learned, Spots, Stretch
from trackdown.tracking.inference.reckoning import Route
from trackdown.tracking.reading.readings import Readings
from trackdown.tracking.sites.site import SHARP_KINDS, Site
from trackdown.tracking.times.clock import SECOND

_BEAM = 1e-6
# No one tick can make a knot less likely than this, so a wild one is survived.
_LEAST_LOG = -25.0
# A lasting error is forgotten over the time that the target takes to go this far.
_LASTING_METRES = 1.0
_FIRST_LASTING, _FIRST_SHARED = 0.5, 0.02
_MOST_ROUNDS = 6
_MOST_TICKS, _MOST_ENTRIES, _LOOK_AHEAD = 1500, 30_000_000, 0.1
# In cells squared for each cell that a move goes; and the seconds for which a walker keeps a heading.
_SLIP, _PERSISTENCE = 0.02, 2.0


class Belief(NamedTuple):
    """The engine's belief, the `Memory` of the sensors, and the recent sums of the misfit and of the readings."""

    cells: Array
    values: Array
    suspicion: Array
    last_times: Floats
    counts: Floats
    misfit: Floats


class _Ticks(NamedTuple):
    """The `edges` of some ticks, and their readings: those of tick k are at ``bounds[k]:bounds[k + 1]``."""

    edges: Array
    readings: Readings
    bounds: Ints
    route: Route

    def part(self, first: int, end: int) -> "_Ticks":
        bounds = self.bounds[first : end + 1]
        return _Ticks(
            self.edges[first : end + 1], self.readings[bounds[0] : bounds[-1]], bounds - bounds[0], self.route
        )


class _Found(NamedTuple):
    """For each tick, its belief in brief and the probability of rest; and how the readings fit."""

    summary: Summary
    resting: Array
    fit: Fit


class OnCells:
    """The `Method` for sensors of any kind."""

    belief_type, calibration_type = Belief, Calibration
    most_readings, growth = 100_000, 2.0
    # What fits no place may be elsewhere, and to learn from it would hide that.
    is_surprised = None

    def __init__(self, site: Site) -> None:
        self._sensors, self._motion, self._area = site.sensors, site.motion, site._area
        self.laws = Laws(site)
        self._timing = site._timing
        self._is_surveyed = any(each.shadows is not None for each in site.sensors)
        self._margins = Margins(site, self.laws)
        self._lag = _LASTING_METRES / site.motion.speed * SECOND
        self._most_ticks = min(_MOST_TICKS, _MOST_ENTRIES // self._area.n_cells)
        self.most_rows = max(self._most_ticks // self._timing.ticks_a_row, 1)

    @cached_property
    def _cells(self) -> histogram.Cells:
        area = self._area
        # Stairs that could be anywhere are seldom taken at any one place.
        a_second = 0.3 * min(1, max(0.02, 200 / (len(area.stairs) + 1)))
        climb = -np.expm1(-2 * a_second * self._timing.tick / SECOND) / 2
        return histogram.Cells(area.neighbours, groups=self.laws.knots.of_cell, stairs=area.stairs, climb=climb)

    def first_guess(self) -> Calibration:
        count = len(self._sensors)
        lasting = max(_FIRST_LASTING, *(each.lasting for each in self._sensors))
        return Calibration(
            0.0, np.zeros(count), np.ones(count), lasting, _FIRST_SHARED, self._motion.speed, 0.7, 0.0, 0.0
        )

    def learn(self, calibration: Calibration, stretch: Stretch, *, is_changed: bool = False) -> Calibration:
        ticks = self._ticks(stretch, is_centred=False)
        count = len(ticks.edges) - 1
        return self._settle(None, calibration, ticks.part(max(count - self._most_ticks, 0), count), 0, rounds=3)[1]

    def filter(self, belief: Belief | None, calibration: Calibration, stretch: Stretch) -> tuple[Belief | None, Spots]:
        ticks, parts = self._ticks(stretch, is_centred=False), []
        for span in spans(len(ticks.edges) - 1, self._most_ticks):
            belief, found = self._run(belief, calibration, ticks.part(span.start, span.stop), None)
            parts.append(self._spots(found, calibration))
        return belief, self._rows(parts, ticks.edges[1:], stretch.ends)

    def smooth(
        self, belief: Belief | None, calibration: Calibration, stretch: Stretch
    ) -> tuple[Belief | None, Calibration, Spots]:
        ahead = ceil(_LOOK_AHEAD * self._most_ticks)
        ticks, parts = self._ticks(stretch, is_centred=True, ahead=ahead), []
        wanted = int(np.searchsorted(ticks.edges[1:], stretch.ends[-1])) + 1
        for span in spans(wanted, self._most_ticks):
            end = min(span.stop + ahead, len(ticks.edges) - 1)
            belief, calibration, spots = self._settle(
                belief, calibration, ticks.part(span.start, end), end - span.stop, _MOST_ROUNDS
            )
            parts.append(spots)
        return belief, calibration, self._rows(parts, ticks.edges[1:], stretch.ends)

    def report(self, calibration: Calibration) -> Learned:
        laws, names = self.laws, [each.name for each in self._sensors]
        noise = calibration.noise * laws.spreads
        kinds = {
            kind.name: float(np.median(noise[laws.kind_of == k]))
            for k, kind in enumerate(laws.kinds)
            if kind.name != "proximity"
        }
        return Learned(
            speed=calibration.speed * calibration.pace if calibration.pace else None,
            offset=calibration.offset if laws.is_signal.any() else None,
            biases={names[k]: calibration.biases.item(k) for k in np.flatnonzero(np.abs(calibration.biases) >= 1)},
            noise=kinds,
            lasting=min(calibration.lasting / learning.LASTING_FACTOR, 1.0),
            shared=calibration.shared,
            doubts=tuple(self._doubts(calibration)),
        )

    def _doubts(self, calibration: Calibration) -> Iterator[str]:
        laws = self.laws
        wrongness = max(self._margins.wrongness(calibration), unsteadiness(calibration))
        for number, kind in enumerate(laws.kinds):
            if kind.name in SHARP_KINDS:
                continue  # The other method knows more about them.
            own = np.flatnonzero(laws.kind_of == number)
            usual, worst = np.median(calibration.noise[own]), own[calibration.noise[own].argmax()]
            if wrongness > 1.2 or calibration.astray > 0.05:
                yield (
                    f"The {kind.name} readings fit the site badly; check that the log is of this site, that the "
                    "sensors and the plan have the same units and y direction, and that the target stayed where "
                    "the plan and the survey are"
                )
            elif calibration.noise[worst] > 1.3 * usual and len(own) < 100:
                yield f"Sensor {self._sensors[worst].name!r} disagrees with the others; check its position and its name"

    def _ticks(self, stretch: Stretch, *, is_centred: bool, ahead: int = 0) -> _Ticks:
        """Cut the rows into ticks. A reading counts for its own tick, or if centred for the one that ends nearest."""
        tick, readings = self._timing.tick, stretch.readings
        edges = np.append(stretch.since, stretch.ends)
        counts = np.maximum(np.ceil(np.diff(edges) / tick - 0.01), 1).astype(np.intp)
        if counts.max() > 1:
            row = np.repeat(np.arange(len(counts)), counts)
            within = np.arange(1, len(row) + 1) - (np.cumsum(counts) - counts)[row]
            edges = np.append(edges[0], edges[row] + np.diff(edges)[row] * within // counts[row])
        if ahead and len(readings) and readings.times[-1] > edges[-1]:
            more = min(ahead, ceil((readings.times[-1] - edges[-1]) / tick))
            edges = np.append(edges, edges[-1] + (np.arange(1, more + 1) * tick).astype(np.int64))
        limits = edges + int(tick / 2) if is_centred else edges
        bounds = np.searchsorted(readings.times, limits, "right")
        bounds[0] *= is_centred
        return _Ticks(edges, readings, bounds, stretch.route).part(0, len(edges) - 1)

    def _rows(self, parts: list[Spots], tick_ends: Array, ends: Array) -> Spots:
        spots = Spots.join(parts)
        if len(spots.radii) == len(ends):
            return spots
        return Spots._make(each[np.searchsorted(tick_ends, ends)] for each in spots)

    def _settle(
        self, belief: Belief | None, calibration: Calibration, ticks: _Ticks, ahead: int, rounds: int
    ) -> tuple[Belief, Calibration, Spots]:
        """Smooth and learn in turn, until that changes little."""
        first = self.first_guess()
        if calibration.seconds < learning.YOUNG and len(ticks.readings):
            offset = learning.first_offset(self.laws, ticks.readings, is_surveyed=self._is_surveyed)
            calibration = calibration._replace(offset=offset)
        for _ in range(rounds):
            after, found = self._run(belief, calibration, ticks, ahead)
            if len(ticks.readings) < 20 and calibration.seconds:
                break  # Too few to outweigh what is known.
            old = calibration
            calibration = learning.improved(old, first, found.fit, self.laws, self._lag, is_surveyed=self._is_surveyed)
            if learning.has_settled(old, calibration):
                break
        spots = self._spots(found, calibration)
        return after, calibration, Spots._make(each[: len(each) - ahead] for each in spots)

    def _spots(self, found: _Found, calibration: Calibration) -> Spots:
        points, radii, floors, floor_probabilities, _ = found.summary
        radii = self._margins.widened(radii, calibration, found.resting, found.fit.misfits)
        return Spots(points, radii, floors, floor_probabilities, np.zeros(len(radii)))

    def _run(
        self, belief: Belief | None, calibration: Calibration, ticks: _Ticks, ahead: int | None
    ) -> tuple[Belief, _Found]:
        """Smooth, with the last `ahead` ticks only looked at; or filter, if that is None."""
        laws, readings, bounds = self.laws, ticks.readings, ticks.bounds
        corrections = calibration.biases[readings.sensors] + calibration.offset * laws.is_signal[readings.sensors]
        readings = replace(readings, values=readings.values - corrections)
        memory = (
            Memory(belief.last_times.copy(), belief.counts.copy())
            if belief
            else Memory(*np.zeros((2, len(self._sensors))))
        )
        weights = news(readings, bounds, memory, self._lag, calibration.lasting, calibration.shared)
        logs = laws.logs(readings, weights, bounds, calibration.noise)
        likelihoods = np.exp(np.maximum(logs, _LEAST_LOG))

        gait, shifts, spreads = self._motion_in(ticks, calibration.speed, live=ahead is None)
        start = belief and histogram.Belief(belief.cells, belief.values, belief.suspicion)
        model = self._cells, gait.modes, likelihoods, shifts
        if ahead is None:
            posterior = histogram.filter(*model, spreads=spreads, start=start, beam=_BEAM)
        else:
            posterior = histogram.smooth(*model, spreads=spreads, start=start, beam=_BEAM, look_ahead=ahead)
        summary = summarise(posterior.beliefs, self._area)

        knots, tick_of = laws.knots.of_cell[summary.likeliest], np.repeat(np.arange(len(logs)), np.diff(bounds))
        deviations = laws.deviations(readings, knots[tick_of])
        if len(ticks.route):
            paces, resting = None, np.abs(shifts).max(axis=(1, 2)) == 0
        else:
            paces = posterior.modes.reshape(len(knots), len(gaits.PACES), -1).sum(axis=2, dtype=np.float64)
            resting = paces[:, 0]
        sums = belief.misfit.copy() if belief else np.zeros(2)
        squares = (deviations / calibration.noise[readings.sensors]) ** 2
        misfits = misfits_of(squares, tick_of, len(logs), self._timing.tick, sums, is_centred=ahead is not None)
        fit = Fit(readings, tick_of, deviations, paces, misfits)
        return Belief(*posterior.last, *memory, sums), _Found(summary, resting, fit)

    def _motion_in(self, ticks: _Ticks, speed: float, *, live: bool) -> tuple[gaits.Gait, Floats, Floats]:
        """The modes, their shifts in each tick, and each tick's spread."""
        seconds, cell = np.diff(ticks.edges) / SECOND, self._area.cell
        if len(ticks.route):
            gait = gaits.reckoning(self._timing.tick / SECOND, is_odometry=ticks.route.is_odometry)
            moves, is_coming = ticks.route.between(ticks.edges, live=live)
            ways = (moves[:, 0] + 1j * moves[:, 1]) / cell
            longest = sum(self._area.is_open.shape)  # No way is longer than the plan.
            ways *= np.minimum(1, longest / (np.abs(ways) + 1e-12))
            spreads = np.where(is_coming, _SLIP * np.abs(ways), (speed / cell) ** 2 * _PERSISTENCE * seconds / 2)
        else:
            gait = gaits.walking(round(speed * self._timing.tick / SECOND, 9), heading=self._motion.heading)
            ways, spreads = speed * seconds / cell, np.zeros(len(seconds))
        shifts = ways[:, None] * gait.factors
        return gait, shifts.view(np.float64).reshape(len(seconds), -1, 2), spreads
