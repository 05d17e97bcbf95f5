"""Compare a track with the true positions in its log."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from trackdown.core.arrays import Array, Bools, Floats, frozen
from trackdown.core.display.notebook import Tabular, frame
from trackdown.core.display.words import counted
from trackdown.core.tables.headers import folded
from trackdown.tracking.inference.positions import Columns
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
        How many had a true position, or else a true room. Each of them counts once.
    mean_error, median_error : float
        In metres. Like the next two, they are NaN without true positions.
    within_radius : float
        The share of true positions that the track's radius held. It should be near 0.9.
    sharpness : float
        The median radius over the errors' 90th percentile. It should be near 1.
    right_room, right_floor : float or None
        The share of readings whose true room, or floor, the track named.
    true_paths : tuple of (n, 2) arrays
        A few thousand true positions of each target, for pictures.
    """

    readings: int
    mean_error: float
    median_error: float
    within_radius: float
    true_paths: tuple[Floats, ...] = field(default=(), compare=False)
    sharpness: float = np.nan
    right_room: float | None = None
    right_floor: float | None = None

    def figures(self) -> dict[str, float]:
        """The numbers that apply, by name, as ``track run --json`` prints them."""
        return {
            name: value for name, value in vars(self).items() if isinstance(value, int | float) and not np.isnan(value)
        }

    def to_frame(self) -> "DataFrame":
        """The numbers as one row, so that `pandas.concat` makes a table of several scores."""
        return frame({name: [value] for name, value in self.figures().items()}, range(1), "log")

    def __repr__(self) -> str:
        parts = []
        if not np.isnan(self.mean_error):
            parts += [f"mean error {self.mean_error:.2f} m, median {self.median_error:.2f} m"]
            parts += [f"{self.within_radius:.0%} within the radius"]
        shares = {"room": self.right_room, "floor": self.right_floor}
        parts += [f"{share:.0%} in the right {name}" for name, share in shares.items() if share is not None]
        return f"Score({', '.join(parts)}, {counted(self.readings, 'reading')})"


class Comparison(NamedTuple):
    """One target's track, at each of its readings that has a true position, room or floor."""

    errors: Floats
    radii: Floats
    truth: Floats
    right_rooms: Bools
    right_floors: Bools


def compare(
    readings: Readings, rooms: Sequence[str], floors: Sequence[str], times: Array, columns: Columns, *, live: bool
) -> Comparison:
    """Live, a reading is compared with the row that closes its step; otherwise with a point between two rows."""
    closing = np.searchsorted(times[:-1], readings.times)
    named = []
    for column, numbers, names in ("room", readings.true_rooms, rooms), ("floor", readings.true_floors, floors):
        if column not in columns or not (is_known := numbers >= 0).any():
            named.append(np.empty(0, np.bool_))
            continue
        said, codes = np.unique(columns[column].astype(str), return_inverse=True)
        is_same = np.array([[folded(one) == folded(other) for other in names] for one in said.tolist()])
        named.append(is_same[codes[closing[is_known]], numbers[is_known]])
    if "x" not in columns:
        return Comparison(np.empty(0), np.empty(0), np.empty((0, 2)), *named)
    is_known = ~np.isnan(readings.truth[:, 0] + readings.truth[:, 1])
    elapsed, truth = readings.times[is_known] - times[0], readings.truth[is_known]
    x, y, radii = (
        columns[name][closing[is_known]] if live else np.interp(elapsed, times - times[0], columns[name])
        for name in ("x", "y", "radius")
    )
    return Comparison(np.hypot(x - truth[:, 0], y - truth[:, 1]), radii, truth, *named)


def score_of(targets: list[Comparison]) -> Score | None:
    """None if the log had nothing to compare with."""
    errors, radii, _, rooms, floors = map(np.concatenate, zip(*targets, strict=True))
    right_room, right_floor = (float(each.mean()) if len(each) else None for each in (rooms, floors))
    if not len(errors):
        count = max(len(rooms), len(floors))
        return Score(count, np.nan, np.nan, np.nan, right_room=right_room, right_floor=right_floor) if count else None
    paths = tuple(frozen(each.truth[:: 1 + len(each.truth) // _MOST_TRUE_POINTS].copy()) for each in targets)
    figures = float(errors.mean()), float(np.median(errors)), float(np.mean(errors <= radii))
    sharpness = float(np.median(radii)) / max(float(np.quantile(errors, 0.9)), 1e-12)
    return Score(len(errors), *figures, paths, sharpness, right_room, right_floor)
