"""Follow one target from the past alone."""

import logging
from copy import copy

import numpy as np

from trackdown.core.arrays import Array, Floats
from trackdown.core.errors import InputError
from trackdown.core.progress import Progress, silent
from trackdown.core.threads import spans
from trackdown.grid import steps_from
from trackdown.hmm import HMM, LogLikelihoods
from trackdown.tracking.clock import tick_count
from trackdown.tracking.likelihoods import Laws
from trackdown.tracking.logs import Readings
from trackdown.tracking.site import Site
from trackdown.tracking.summary import by_cell, summarise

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
        self._gathered = np.zeros(laws.n_cells)
        self._origin: int | None = None
        self._closed, self._walker = 0, -1

    def feed(self, readings: Readings, progress: Progress = silent) -> tuple[Array, Floats]:
        """The rows that these readings show to be complete: their times, and x, y, radius, path and forecast."""
        self._origin = int(readings.times[0]) if self._origin is None else self._origin
        tick_count(readings.times[-1] - self._origin - self._closed * self._tick, self._tick)
        ticks = np.maximum(np.ceil((readings.times - self._origin) / self._tick - 1e-9).astype(np.intp) - 1, 0)
        if late := np.count_nonzero(ticks < self._closed):
            _log.warning("%d readings came after their step was written, and count for the present one", late)
        ticks = np.maximum(ticks - self._closed, 0)
        bounds = np.searchsorted(ticks, np.arange(ticks[-1] + 2))
        weights = self._laws.weights(readings, self._heard)
        rows = []
        for span in spans(len(bounds) - 1, max(1, 2**20 // (self._laws.n_cells * (1 + self._ahead)))):
            progress("Following", span.start, len(bounds) - 1)
            by_tick = self._laws.logs(readings, weights, bounds[span.start : span.stop + 1])
            for tick, logs in enumerate(by_tick, span.start):
                self._gathered += logs
                rows += self._close() if tick < ticks[-1] else []
        return self._table(rows)

    def finish(self) -> tuple[Array, Floats]:
        """The last row."""
        while not (rows := self._close()):
            pass
        return self._table(rows)

    def _close(self) -> list[Floats]:
        site = self._site
        likelihoods = np.exp(self._gathered - self._gathered.max())
        if self._closed:
            self._filter.predict()
        self._filter.weigh(np.append(np.tile(likelihoods, (self._filter.model.n_states - 1) // len(likelihoods)), 1))
        self._closed, self._gathered[:] = self._closed + 1, 0
        if self._closed % self._ticks_a_row:
            return []
        beliefs = [self._filter.belief]
        if self._ahead:
            beliefs.append(self._far_ahead())
        now, *later = summarise(site, by_cell(site, np.array(beliefs)))
        self._walk(site.plan.grid.cell(tuple(np.rint((now[:2] - site.plan.origin) / site.plan.cell).astype(int))))
        return [np.concatenate([now, site.plan.centres[self._walker], *later])]

    def _walk(self, goal: int) -> None:
        self._walker = goal if self._walker < 0 else self._walker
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
