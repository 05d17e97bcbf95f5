"""Dead reckoning: where a target's own steps or odometry say that it went, before any correction."""

from dataclasses import dataclass, replace

import numpy as np

from trackdown.core.arrays import Array, Bools, Floats
from trackdown.tracking.reading.readings import ODOMETRY, Readings
from trackdown.tracking.times.clock import SECOND

# A move is spread over the time since the one before, but not over a long pause.
_LONGEST_MOVE = 2 * SECOND
# Without a move for so long, the target may stand still, or its moves may have stopped coming.
_SILENCE = 3 * SECOND


@dataclass(frozen=True, eq=False)
class Route:
    """The sums of a target's moves. Odometry starts out along x, since its true heading is unknown.

    Attributes
    ----------
    times, durations : (moves,)
        When each move ended, and how long it took, in microseconds.
    moves, ends : (moves, 2)
        Each move, and the sum up to it.
    heading : float
        After the last move.
    """

    times: Array
    durations: Array
    moves: Floats
    ends: Floats
    heading: float = 0.0
    is_odometry: bool = False

    @classmethod
    def none(cls) -> "Route":
        """No moves yet."""
        return cls(np.empty(0, np.int64), np.empty(0, np.int64), np.empty((0, 2)), np.empty((0, 2)))

    def __len__(self) -> int:
        return len(self.times)

    def then(self, more: Readings) -> "Route":
        """With further moves. The sums run one by one, so they do not depend on how the moves were cut into calls."""
        if not len(more):
            return self
        is_odometry = more.sensors == ODOMETRY
        turns = np.where(is_odometry, more.second_values, 0)
        headings = np.cumsum(np.append(self.heading, turns))[1:]
        halfway = headings - turns / 2
        forward = more.values[:, None] * np.column_stack([np.cos(halfway), np.sin(halfway)])
        moves = np.where(is_odometry[:, None], forward, np.column_stack([more.values, more.second_values]))
        ends = np.cumsum(np.concatenate([self.ends[-1:] if len(self) else np.zeros((1, 2)), moves]), axis=0)[1:]
        times = np.maximum.accumulate(
            np.append(self.times[-1] if len(self) else more.times[0] - SECOND // 2, more.times)
        )
        return Route(
            np.append(self.times, times[1:]),
            np.append(self.durations, np.diff(times).clip(1, _LONGEST_MOVE)),
            np.concatenate([self.moves, moves]),
            np.concatenate([self.ends, ends]),
            headings[-1],
            bool(is_odometry[-1]),
        )

    def since(self, time: int) -> "Route":
        """Without the moves that no time from then on depends on."""
        return self._part(slice(max(int(np.searchsorted(self.times, time, "right")) - 1, 0), None))

    def until(self, time: int) -> "Route":
        """The moves that were known at that time."""
        return self._part(slice(int(np.searchsorted(self.times, time, "right"))))

    def _part(self, kept: slice) -> "Route":
        return replace(
            self, times=self.times[kept], durations=self.durations[kept], moves=self.moves[kept], ends=self.ends[kept]
        )

    def between(self, times: Array, *, live: bool) -> tuple[Floats, Bools]:
        """The way gone from each time to the next, (n - 1, 2), and whether moves were coming in then.

        Live, the move under way is not known yet, so the last one is taken to go on for as long again.
        """
        if not len(self):
            return np.zeros((len(times) - 1, 2)), np.zeros(len(times) - 1, np.bool_)
        last = np.searchsorted(self.times, times, "right") - 1
        is_coming = (last >= 0) & (times - self.times[last] <= _SILENCE)
        if live:
            which = last.clip(0)
            shares = np.where(last < 0, -1, ((times - self.times[which]) / self.durations[which]).clip(0, 1))
        else:
            which = (last + 1).clip(0, len(self) - 1)
            shares = ((times - self.times[which]) / self.durations[which]).clip(-1, 0)
            is_coming |= (shares > -1) & (times <= self.times[-1])
        return np.diff(self.ends[which] + shares[:, None] * self.moves[which], axis=0), is_coming[1:]
