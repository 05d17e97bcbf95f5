"""Follow one target from the past alone."""

import logging
from copy import copy

import numpy as np

from trackdown.core.arrays import Array, Floats, Ints
from trackdown.core.errors import InputError
from trackdown.core.running.progress import Progress, silent
from trackdown.core.running.threads import spans
from trackdown.grid import steps_from
from trackdown.hmm import HMM, LogLikelihoods
from trackdown.tracking.inference.likelihoods import Laws
from trackdown.tracking.inference.summary import by_cell, summarise
from trackdown.tracking.reading.readings import Readings
from trackdown.tracking.sites.site import Site
from trackdown.tracking.times.clock import tick_count

MAX_LIVE_FORECAST = 2000  # Ticks, each of which costs as much as one of the log, in every row.
_log = logging.getLogger(__name__)


class Follower:
    """Takes readings as they arrive. A row's time is the end of its step, so no row depends on anything later.

    The past cannot be revised, so the path is that of a walker who heads for each new position along open cells.
    """

    def __init__(self, site: Site, laws: Laws, forecast: float) -> None:
        start, chain = site.chain
        step, self._ticks_a_row = site.motion.timing(site.plan)
        self._site = site
        self._laws = laws
        self._tick = step * 1e6 / self._ticks_a_row
        self._filter = HMM(start, chain, LogLikelihoods(len(start))).online()
        if forecast * 1e6 > MAX_LIVE_FORECAST * self._tick:
            raise InputError(
                f"live, this site's forecast can be at most {MAX_LIVE_FORECAST * self._tick / 1e6:g} seconds"
            )
        self._ahead = tick_count(forecast * 1e6, self._tick)
        self._heard = np.zeros((2, len(site.sensors)))
        self._open: list[Readings] = []
        self._likelihoods = np.ones(len(start))
        self._origin: int | None = None
        self._closed, self._walker = 0, -1

    def feed(self, readings: Readings, progress: Progress = silent) -> tuple[Array, Floats, Ints]:
        """The rows that these readings, in their order of arrival, show to be complete.

        Returns their times; their x, y, radius, path and forecast; and which reading completed each.
        """
        self._origin = int(readings.times[0]) if self._origin is None else self._origin
        due = np.maximum(np.ceil((readings.times - self._origin) / self._tick - 1e-9).astype(np.intp) - 1, 0)
        ticks = np.maximum.accumulate(np.maximum(due, self._closed))
        if late := np.count_nonzero(due < ticks):
            _log.warning("%d readings came after their step was written, and count for the present one", late)
        # A tick is weighed only once it is whole, so that it cannot matter in what pieces it came.
        rows, written = [], self._closed // self._ticks_a_row
        if (still_open := np.searchsorted(ticks, ticks[-1])) or ticks[-1] > self._closed:
            earlier = np.full(sum(map(len, self._open)), self._closed)
            whole = Readings.join([*self._open, readings[:still_open]])
            rows = self._weigh(whole, np.append(earlier, ticks[:still_open]), ticks[-1], progress)
            self._open = []
        self._open.append(readings[still_open:])
        return *self._table(rows), np.searchsorted(ticks, (written + 1 + np.arange(len(rows))) * self._ticks_a_row)

    def finish(self) -> tuple[Array, Floats]:
        """The last row."""
        readings = Readings.join(self._open)
        end = (self._closed // self._ticks_a_row + 1) * self._ticks_a_row
        return self._table(self._weigh(readings, np.full(len(readings), self._closed), end, silent))

    def _weigh(self, readings: Readings, ticks: Ints, end: int, progress: Progress) -> list[Floats]:
        """Close every tick before `end`."""
        readings = readings[
            np.lexsort((readings.second_values, readings.values, readings.sensors, readings.times, ticks))
        ]
        bounds = np.searchsorted(ticks, np.arange(self._closed, end + 1))
        weights = self._laws.weights(readings, self._heard)
        rows = []
        for span in spans(len(bounds) - 1, max(1, 2**20 // (self._laws.n_cells * (1 + self._ahead)))):
            progress("Following", span.start, len(bounds) - 1)
            logs = self._laws.logs(readings, weights, bounds[span.start : span.stop + 1])
            for likelihoods in np.exp(logs, dtype=np.float64):
                rows += self._close(likelihoods)
        return rows

    def _close(self, likelihoods: Floats) -> list[Floats]:
        site = self._site
        if self._closed:
            self._filter.predict()
        self._likelihoods[:-1].reshape(-1, len(likelihoods))[:] = likelihoods
        self._filter.weigh(self._likelihoods)
        self._closed += 1
        if self._closed % self._ticks_a_row:
            return []
        beliefs = [self._filter.belief]
        if self._ahead:
            beliefs.append(self._far_ahead())
        now, *later = summarise(site, by_cell(site, np.array(beliefs)))
        (x, y, _), (left, top), cell = now.tolist(), site.plan.origin, site.plan.cell
        self._walk(site.plan.grid.cell((round((x - left) / cell), round((y - top) / cell))))
        return [np.concatenate([now, site.plan.centres[self._walker], *later])]

    def _walk(self, goal: int) -> None:
        if self._walker in (-1, goal) or goal in self._site.plan.ahead[:, self._walker].tolist():
            self._walker = goal
            return
        steps = steps_from(self._site.plan.grid, goal)
        for _ in range(self._ticks_a_row):
            options = [self._walker, *(cell for cell in self._site.plan.ahead[:, self._walker].tolist() if cell >= 0)]
            self._walker = min(options, key=steps.__getitem__)

    def _table(self, rows: list[Floats]) -> tuple[Array, Floats]:
        numbers = np.arange(-len(rows), 0) + 1 + self._closed // self._ticks_a_row
        times = (self._origin or 0) + np.rint(numbers * self._ticks_a_row * self._tick).astype(np.int64)
        return times, np.reshape(rows, (-1, 8 if self._ahead else 5))

    def _far_ahead(self) -> Floats:
        future = copy(self._filter)
        for _ in range(self._ahead):
            future.predict()
        return future.belief
