"""From a belief to a position and a radius.

The position is the belief's mean, or the nearest open point to it. The radius holds 90% of the belief, once that is
blurred by the size of a cell and by the site's own `blur`.
"""

import numpy as np

from trackdown.core.arrays import Floats
from trackdown.core.jit import kernel
from trackdown.tracking.sites.site import Site

_SHARE = 0.9
# The radius that holds that share of a round Gaussian, in standard deviations.
_SIGMAS = np.sqrt(-2 * np.log(1 - _SHARE))
# Mass is added up in rings round the position, which is quicker than sorting the cells by distance.
_RINGS_A_CELL = 16


class Summariser:
    """Summarises beliefs over one site's states, on one thread."""

    def __init__(self, site: Site) -> None:
        self._cell = cell = float(site.plan.cell)
        self._xs, self._ys = site.plan.centres.T.copy()
        longest = np.ptp(self._xs) + np.ptp(self._ys) + 2 * cell
        self._masses = np.empty(int(longest / cell * _RINGS_A_CELL) + 1)
        self._blur = _SIGMAS * np.hypot(site.blur, cell / 12**0.5)

    def __call__(self, beliefs: Floats) -> Floats:
        """x, y and radius for each of (n, states) beliefs."""
        by_cell = beliefs[:, :-1].reshape(len(beliefs), -1, len(self._xs)).sum(axis=1)
        rows = np.empty((len(beliefs), 3))
        _summarise(by_cell, self._xs, self._ys, self._cell, self._masses, rows)
        rows[:, 2] = np.hypot(rows[:, 2], self._blur)
        return rows


@kernel(work=lambda beliefs, *_: 4 * beliefs.size)
def _summarise(beliefs: Floats, xs: Floats, ys: Floats, cell: float, masses: Floats, rows: Floats) -> None:
    ring, half = cell / _RINGS_A_CELL, 0.49 * cell
    for t in range(len(beliefs)):
        # The mean, counted from the first cell, since a plan may lie far from the origin.
        total = x = y = 0.0
        for c in range(len(xs)):
            total += beliefs[t, c]
            x += beliefs[t, c] * (xs[c] - xs[0])
            y += beliefs[t, c] * (ys[c] - ys[0])
        x, y = xs[0] + x / total, ys[0] + y / total

        # Move it into the nearest open cell.
        nearest, least = 0, np.inf
        for c in range(len(xs)):
            gap = max(abs(xs[c] - x) - cell / 2, 0.0) ** 2 + max(abs(ys[c] - y) - cell / 2, 0.0) ** 2
            if gap < least:
                nearest, least = c, gap
        x = min(max(x, xs[nearest] - half), xs[nearest] + half)
        y = min(max(y, ys[nearest] - half), ys[nearest] + half)

        # Take in ring after ring, until they hold the share.
        for k in range(len(masses)):
            masses[k] = 0.0
        for c in range(len(xs)):
            masses[int(np.sqrt((xs[c] - x) ** 2 + (ys[c] - y) ** 2) / ring)] += beliefs[t, c]
        k, inside = 0, masses[0]
        while inside < _SHARE * total:
            k += 1
            inside += masses[k]
        rows[t, 0], rows[t, 1], rows[t, 2] = x, y, (k + 0.5) * ring
