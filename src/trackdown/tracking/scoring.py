"""Compare a track with the true positions in its log."""

from dataclasses import dataclass, field

import numpy as np

from trackdown.core.arrays import Array, Floats
from trackdown.tracking.reading.readings import Readings


@dataclass(frozen=True)
class Score:
    """Over the readings that have a true position: the error in metres, and how often the radius held it."""

    readings: int
    mean_error: float
    median_error: float
    within_radius: float
    # A few thousand true positions of each target, for pictures.
    true_paths: tuple[Floats, ...] = field(default=(), repr=False, compare=False)

    @classmethod
    def of(cls, targets: list[Floats]) -> "Score | None":
        """From each target's result of `compare`; None if there were no true positions."""
        errors, radii = np.concatenate(targets)[:, :2].T
        if not len(errors):
            return None
        paths = tuple(each[:: 1 + len(each) // 3000, 2:].copy() for each in targets)
        return cls(len(errors), float(errors.mean()), float(np.median(errors)), float((errors <= radii).mean()), paths)

    def figures(self) -> dict[str, float]:
        """The numbers by name."""
        return {name: value for name, value in vars(self).items() if name != "true_paths"}


def compare(readings: Readings, times: Array, rows: Floats, *, live: bool) -> Floats:
    """Error, radius and truth at each reading: live from the row that closes its step, else between rows."""
    known = readings[np.flatnonzero(~np.isnan(readings.truth).any(axis=1))]
    if live:
        x, y, radius = rows[np.searchsorted(times[:-1], known.times), :3].T
    else:
        x, y, radius = (np.interp(known.times - times[0], times - times[0], column) for column in rows.T[:3])
    return np.column_stack([np.hypot(x - known.truth[:, 0], y - known.truth[:, 1]), radius, known.truth])
