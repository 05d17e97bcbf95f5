"""Count a late reading for the time at which it was taken: go back to a checkpoint, and filter again from there.

This is the exact way to treat out-of-sequence measurements. Rows that have been written stay as they are.
"""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from trackdown.tracking.inference.followers import Follower
from trackdown.tracking.inference.method import Learned
from trackdown.tracking.inference.positions import Columns, joined
from trackdown.tracking.inference.row_times import RowTimes
from trackdown.tracking.reading.readings import Readings

# Late readings wait for each other, so that only about so many rows are filtered again for each new one.
_MOST_REPEATS = 4


class _Checkpoint(NamedTuple):
    """A copy of the follower after so many `rows`."""

    rows: int
    follower: Follower


class History:
    """A follower, with the readings of its last `reach` rows.

    The rows do not depend on where the checkpoints lie, and so not on how the readings are cut into calls.

    Attributes
    ----------
    written : int
        How many rows there have been.
    """

    def __init__(self, follower: Follower, times: RowTimes, reach: int) -> None:
        self.written = 0
        self._follower, self._times, self._reach = follower, times, reach
        self._checkpoints = [_Checkpoint(0, follower.copy())]
        self._readings: list[Readings] = []
        self._first_stale: int | None = None
        self._next_revision = 0

    def learned(self) -> Learned:
        """So far."""
        return self._follower.learned()

    def add_late(self, readings: Readings, first_row: int) -> None:
        """Take readings for rows that have been written, from `first_row` on."""
        self._readings.append(readings)
        self._first_stale = first_row if self._first_stale is None else min(first_row, self._first_stale)

    def advance(self, count: int, readings: Readings) -> Columns:
        """The next rows, up to a `count` in all, given their readings in order."""
        parts = []
        while self.written < count:
            if self._first_stale is not None and self.written >= self._next_revision:
                self._revise(self._first_stale)
            self._keep_checkpoint()
            stop = count if self._first_stale is None else min(count, self._next_revision)
            edges = self._times.edges(np.arange(self.written, stop + 1))
            own = readings
            if stop < count:
                own, readings = readings.cut(edges[-1])
            parts.append(self._follower.advance(int(edges[0]), edges[1:], own))
            if len(own):
                self._readings.append(own)
            self.written = stop
        return joined(parts)

    def _revise(self, first_stale: int) -> None:
        """Filter again. The next late readings will be of about the same age, so that row gets a checkpoint."""
        self._checkpoints = [each for each in self._checkpoints if each.rows <= first_stale]
        start, follower = self._checkpoints[-1].rows, self._checkpoints[-1].follower.copy()
        self._readings = [Readings.join(self._readings)]
        readings = self._after(start)
        readings = readings[readings.order()]
        for first, stop in pairwise(sorted({start, first_stale, self.written})):
            edges = self._times.edges(np.arange(first, stop + 1))
            own, readings = readings.cut(edges[-1])
            follower.catch_up(int(edges[0]), edges[1:], own)
            self._checkpoints.append(_Checkpoint(stop, follower.copy()))
        self._follower, self._first_stale = follower, None
        self._next_revision = self.written + 1 + (self.written - first_stale) // _MOST_REPEATS
        self._forget()

    def _keep_checkpoint(self) -> None:
        if self.written - self._checkpoints[-1].rows >= self._reach:
            self._checkpoints.append(_Checkpoint(self.written, self._follower.copy()))
            self._forget()

    def _forget(self) -> None:
        """Drop what no late reading can need, and thin out the checkpoints to about two for each doubling of age."""
        earliest = min(self.written - self._reach, self.written if self._first_stale is None else self._first_stale)
        oldest = max(0, sum(each.rows <= earliest for each in self._checkpoints) - 1)
        kept, later = [self._checkpoints[oldest]], self._checkpoints[oldest + 1 :]
        for checkpoint, following in pairwise(later):
            if self.written - kept[-1].rows > 2 * (self.written - following.rows):
                kept.append(checkpoint)
        self._checkpoints = kept + later[-1:]
        if oldest:
            self._readings = [self._after(kept[0].rows)]

    def _after(self, rows: int) -> Readings:
        """The readings that a follower has not had after so many rows."""
        readings = Readings.join(self._readings or [Readings.none()])
        return readings[readings.times > self._times.edge(rows)] if rows else readings

    def content(self) -> dict[str, Any]:
        """What an archive keeps. One checkpoint is enough."""
        oldest = self._checkpoints[0]
        return {
            "follower": self._follower.content(),
            "checkpoint": oldest.follower.content(),
            "readings": vars(self._after(oldest.rows)),
            "numbers": (self.written, oldest.rows, self._first_stale, self._next_revision),
        }

    def restore(self, content: dict[str, Any]) -> None:
        """Go on from where a history on the same site gave this content."""
        self.written, rows, self._first_stale, self._next_revision = content["numbers"]
        oldest = self._follower.copy()
        oldest.restore(content["checkpoint"])
        self._follower.restore(content["follower"])
        self._checkpoints, self._readings = [_Checkpoint(rows, oldest)], [Readings(**content["readings"])]
