"""Track one target with the whole log in view."""

import numpy as np

from trackdown.core.arrays import Array, Floats
from trackdown.core.running.progress import Progress
from trackdown.core.running.threads import side_by_side
from trackdown.hmm import HMM, smooth_in_pieces, viterbi_in_pieces
from trackdown.tracking.inference.likelihoods import Laws, Ticks
from trackdown.tracking.inference.summary import by_cell, summarise
from trackdown.tracking.reading.readings import Readings
from trackdown.tracking.sites.site import Site
from trackdown.tracking.times.clock import tick_count

# Beyond this, smoothing and decoding take turns, since together they would double the memory.
_SIDE_BY_SIDE_STATES = 100_000


def tick_model(
    site: Site, laws: Laws, readings: Readings, extra: float = 0.0, *, leaps: bool = True
) -> tuple[HMM, Array]:
    """A target's model, and its observations: the ticks up to `extra` seconds after the last reading."""
    step, ticks_a_row = site.motion.timing(site.plan)
    tick = step * 1e6 / ticks_a_row
    elapsed = readings.times - readings.times[0]
    count = 1 + -(-tick_count(elapsed[-1] + extra * 1e6, tick) // ticks_a_row) * ticks_a_row
    bounds = np.searchsorted(elapsed, (np.arange(count + 1) - 0.5) * tick)
    weights = laws.weights(readings, np.zeros((2, len(site.sensors))))
    return HMM(*site.chain, Ticks(site, laws, readings, weights, bounds, leaps=leaps)), np.arange(count)


def smooth(site: Site, laws: Laws, readings: Readings, forecast: float, progress: Progress) -> tuple[Array, Floats]:
    """Each row's time, and its x, y, radius, and the x and y of the likeliest path."""
    step, ticks_a_row = site.motion.timing(site.plan)
    model, ticks = tick_model(site, laws, readings, forecast)
    rows = np.empty((len(ticks), 5))

    def positions() -> None:
        progress("Smoothing", 0, len(ticks))
        for piece, beliefs in smooth_in_pieces(model, ticks, megabytes=56):
            rows[piece, :3] = summarise(site, by_cell(site, beliefs))
            del beliefs
            progress("Smoothing", len(ticks) - piece.start, len(ticks))

    def path() -> None:
        states = viterbi_in_pieces(*tick_model(site, laws, readings, forecast, leaps=False), megabytes=56)
        rows[:, 3:] = site.plan.centres[states % laws.n_cells]

    if model.n_states <= _SIDE_BY_SIDE_STATES:
        side_by_side(lambda k: (positions, path)[k]())
    else:
        positions()
        progress("Finding the path", 0, 1)
        path()
    kept = rows[::ticks_a_row]
    return readings.times[0] + np.rint(np.arange(len(kept)) * step * 1e6).astype(np.int64), kept
