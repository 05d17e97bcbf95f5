"""Compare a track with the true positions in its log."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from trackdown.core.arrays import Array, Floats, frozen
from trackdown.core.display.notebook import Tabular, frame
from trackdown.tracking.reading.readings import Readings

if TYPE_CHECKING:
    from pandas import DataFrame

_MOST_TRUE_POINTS = 3000


@dataclass(frozen=True)
class Score(Tabular):
    """How far a track was from the true positions in its log. `track` puts it in ``attrs["score"]``.

    Attributes
    ----------
    readings : int
        How many had a true position. Each of them counts once.
    mean_error, median_error : float
        In metres.
    within_radius : float
        The share of true positions that the track's radius held. It should be near 0.9.
    true_paths : tuple of (n, 2) arrays
        A few thousand true positions of each target, for pictures.
    """

    readings: int
    mean_error: float
    median_error: float
    within_radius: float
    true_paths: tuple[Floats, ...] = field(default=(), compare=False)

    def figures(self) -> dict[str, float]:
        """The four numbers by name, as ``track run --json`` prints them."""
        return {name: value for name, value in vars(self).items() if name != "true_paths"}

    def to_frame(self) -> "DataFrame":
        """The four numbers as one row, so that `pandas.concat` makes a table of several scores."""
        return frame({name: [value] for name, value in self.figures().items()}, range(1), "log")

    def __repr__(self) -> str:
        return (
            f"Score(mean error {self.mean_error:.2f} m, median {self.median_error:.2f} m, "
            f"{self.within_radius:.0%} within the radius, {self.readings:,} readings)"
        )


class Comparison(NamedTuple):
    """One target's track, at each of its readings that has a true position."""

    errors: Floats
    radii: Floats
    truth: Floats


def compare(readings: Readings, times: Array, rows: Floats, *, live: bool) -> Comparison:
    """Live, a reading is compared with the row that closes its step; otherwise with a point between two rows."""
    known = readings.without(np.isnan(readings.truth[:, 0]) | np.isnan(readings.truth[:, 1]))
    if live:
        x, y, radii = rows[np.searchsorted(times[:-1], known.times), :3].T
    else:
        x, y, radii = (np.interp(known.times - times[0], times - times[0], column) for column in rows.T[:3])
    return Comparison(np.hypot(x - known.truth[:, 0], y - known.truth[:, 1]), radii, known.truth)


def score_of(targets: list[Comparison]) -> Score | None:
    """None if there were no true positions."""
    errors = np.concatenate([each.errors for each in targets])
    if not len(errors):
        return None
    within = errors <= np.concatenate([each.radii for each in targets])
    paths = tuple(frozen(each.truth[:: 1 + len(each.truth) // _MOST_TRUE_POINTS].copy()) for each in targets)
    return Score(len(errors), float(errors.mean()), float(np.median(errors)), float(within.mean()), paths)
