"""When a live target's rows end."""

from typing import NamedTuple

import numpy as np

from trackdown.core.arrays import Array, Ints


class RowTimes(NamedTuple):
    """Rows that are a `step` apart, from the time of the `first` reading. Both are in microseconds."""

    first: int
    step: float

    def edge(self, count: int) -> int:
        """The time at which so many rows have ended."""
        return self.first + round(count * self.step)

    def edges(self, counts: Ints) -> Array:
        """The `edge` of each of `counts`."""
        return np.asarray(self.first + np.rint(counts * self.step).astype(np.int64))

    def rows_of(self, times: Array) -> Ints:
        """The row that each time counts for. A row includes its end."""
        elapsed = times - self.first
        nearest = np.rint(elapsed / self.step)
        return np.asarray(np.maximum(nearest - (elapsed <= np.rint(nearest * self.step)), 0), np.intp)
