"""Track one target with the whole log in view: positions by forward-backward, and the path by Viterbi."""

from math import ceil

import numpy as np

from trackdown.core.arrays import Array, Floats
from trackdown.core.running.progress import Progress
from trackdown.core.running.threads import side_by_side
from trackdown.hmm import HMM, smooth_in_pieces, viterbi_in_pieces
from trackdown.tracking.inference.likelihoods import Laws, Ticks
from trackdown.tracking.inference.summary import Summariser
from trackdown.tracking.reading.readings import Readings
from trackdown.tracking.sites.motion import Timing
from trackdown.tracking.sites.site import Site, chain_of
from trackdown.tracking.times.clock import SECOND, tick_count

# Beyond this, smoothing and decoding take turns, since together they would double the memory.
_SIDE_BY_SIDE_STATES = 100_000


def tick_model(
    site: Site, laws: Laws, readings: Readings, extra: float = 0.0, *, leaps: bool = True
) -> tuple[HMM, Array]:
    """A target's model, and its observations: the ticks up to `extra` seconds after the last reading.

    A reading counts for its nearest tick. The site may differ from that of the `laws` in its motion.
    """
    timing = Timing.of(site.motion, site.plan)
    elapsed = readings.times - readings.times[0]
    steps = ceil(tick_count(elapsed[-1] + extra * SECOND, timing.tick) / timing.ticks_a_row)
    count = 1 + steps * timing.ticks_a_row
    bounds = np.searchsorted(elapsed, (np.arange(count + 1) - 0.5) * timing.tick)
    weights = laws.weights(readings, laws.no_memory())
    return HMM(*chain_of(site), Ticks(site, laws, readings, weights, bounds, leaps=leaps)), np.arange(count)


def smooth(laws: Laws, readings: Readings, forecast: float, progress: Progress) -> tuple[Array, Floats]:
    """Each row's time, and its x, y, radius, and the x and y of the likeliest path."""
    site, summarise = laws.site, Summariser(laws.site)
    model, ticks = tick_model(site, laws, readings, forecast)
    rows = np.empty((len(ticks), 5))

    def positions() -> None:
        progress("Smoothing", 0, len(ticks))
        for piece, beliefs in smooth_in_pieces(model, ticks, megabytes=56):
            rows[piece, :3] = summarise(beliefs)
            del beliefs  # Before the next piece is made.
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
    kept = rows[:: laws.timing.ticks_a_row]
    return readings.times[0] + np.rint(np.arange(len(kept)) * laws.timing.step * SECOND).astype(np.int64), kept
