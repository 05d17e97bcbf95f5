"""The noisy distance. A reading is the Manhattan distance plus an error, and never below 0.

Nothing here checks its input.
"""

from functools import cached_property

import numpy as np

from trackdown.core.arrays import Floats, Ints
from trackdown.grid import Grid

_ERRORS = np.arange(-7, 8)
_ERROR_PROBABILITIES = 2.0 ** (7 - np.abs(_ERRORS)) / 382
_ERROR_THRESHOLDS = np.cumsum(_ERROR_PROBABILITIES)[:-1]


class Sensor:
    """Draws readings in one maze, and weighs them. There are `n_readings` possible ones, from 0 up."""

    def __init__(self, grid: Grid) -> None:
        self._jail = grid.n_cells
        self._n_distances = grid.width + grid.height
        self.n_readings = self._n_distances + _ERRORS.item(-1)
        # With a place for jail, so that a distance to every state needs no copy.
        self._xs, self._ys = np.vstack([grid.points, (0, 0)]).T.astype(np.intp, order="C")
        self._last_distances: tuple[int, Ints] | None = None

    def distances(self, hunter: int) -> Ints:
        """From the hunter to each state, with 0 for jail. A round asks twice, for the readings and their weight."""
        if (last := self._last_distances) is None or last[0] != hunter:
            distances = np.abs(self._xs - self._xs.item(hunter)) + np.abs(self._ys - self._ys.item(hunter))
            distances[self._jail] = 0
            self._last_distances = last = hunter, distances
        return last[1]

    def read(self, hunter: int, ghosts: Ints, uniforms: Floats) -> tuple[int | None, ...]:
        """A reading for each ghost, or None for one in jail."""
        errors = _ERRORS[_ERROR_THRESHOLDS.searchsorted(uniforms, "right")]
        distance, jail = self.distances(hunter).item, self._jail
        pairs = zip(ghosts.tolist(), errors.tolist(), strict=True)
        return tuple([None if cell == jail else max(distance(cell) + error, 0) for cell, error in pairs])

    def likelihoods(self, hunter: int, readings: list[int]) -> Floats:
        """For each reading, its probability in each state of a ghost that is still free."""
        return self._table.take(readings, axis=0).take(self.distances(hunter), axis=1)

    @staticmethod
    def error_probabilities(errors: Ints) -> Floats:
        """The probability of each error."""
        return np.asarray(np.pad(_ERROR_PROBABILITIES, 1).take(errors - _ERRORS[0] + 1, mode="clip"))

    @staticmethod
    def reading_probabilities(readings: Ints, distances: Ints) -> Floats:
        """The sensor's law alone, which also holds at distance 0. The arguments are broadcast."""
        at_most = np.append(0, np.cumsum(_ERROR_PROBABILITIES)).take(-distances - _ERRORS[0] + 1, mode="clip")
        return np.where(readings == 0, at_most, Sensor.error_probabilities(readings - distances))

    @cached_property
    def _table(self) -> Floats:
        """By reading and distance. Distance 0, which jail borrows, is impossible: that ghost was caught."""
        table = self.reading_probabilities(np.arange(self.n_readings)[:, None], np.arange(self._n_distances))
        table[:, 0] = 0
        return table
