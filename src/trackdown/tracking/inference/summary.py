"""From a belief to a position and a radius."""

import numpy as np

from trackdown.core.arrays import Floats
from trackdown.core.jit import kernel
from trackdown.tracking.sites.site import Site

_SHARE = 0.9
_SIGMAS = np.sqrt(-2 * np.log(1 - _SHARE))


def by_cell(site: Site, beliefs: Floats) -> Floats:
    """Add up (n, states) beliefs over the headings."""
    return np.asarray(beliefs[:, :-1].reshape(len(beliefs), -1, site.plan.grid.n_cells).sum(axis=1))


def summarise(site: Site, cells: Floats) -> Floats:
    """x, y and radius for each of (n, cells) beliefs.

    The position is the mean, or the nearest open point to it. The radius holds 90% of the belief, once that
    is blurred by the size of a cell and by the site's own `blur`.
    """
    rows = np.empty((len(cells), 3))
    _summarise(cells, site.plan.centres[:, 0].copy(), site.plan.centres[:, 1].copy(), site.plan.cell, rows)
    rows[:, 2] = np.hypot(rows[:, 2], _SIGMAS * np.hypot(site.blur, site.plan.cell / 12**0.5))
    return rows


@kernel(allocates=True)
def _summarise(beliefs: Floats, xs: Floats, ys: Floats, cell: float, rows: Floats) -> None:
    ring, half = cell / 16, 0.49 * cell
    masses = np.empty(int((xs.max() - xs.min() + ys.max() - ys.min() + 2 * cell) / ring) + 1)
    for t in range(len(beliefs)):
        total = x = y = 0.0
        for c in range(len(xs)):
            total = total + beliefs[t, c]
            x = x + beliefs[t, c] * (xs[c] - xs[0])
            y = y + beliefs[t, c] * (ys[c] - ys[0])
        x, y, nearest, least = xs[0] + x / total, ys[0] + y / total, 0, np.inf
        for c in range(len(xs)):
            gap = max(abs(xs[c] - x) - cell / 2, 0.0) ** 2 + max(abs(ys[c] - y) - cell / 2, 0.0) ** 2
            if gap < least:
                nearest, least = c, gap
        x = min(max(x, xs[nearest] - half), xs[nearest] + half)
        y = min(max(y, ys[nearest] - half), ys[nearest] + half)
        masses[:] = 0.0
        for c in range(len(xs)):
            masses[int(np.sqrt((xs[c] - x) ** 2 + (ys[c] - y) ** 2) / ring)] += beliefs[t, c]
        k, inside = 0, masses[0]
        while inside < _SHARE * total:
            k += 1
            inside += masses[k]
        rows[t, 0], rows[t, 1], rows[t, 2] = x, y, (k + 0.5) * ring
