"""A survey's readings, gathered into fingerprints: what every sensor heard at one place and moment."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from trackdown.core.arrays import Floats, Ints, Sparse
from trackdown.tracking.reading.readings import Readings
from trackdown.tracking.reading.surveys import Survey
from trackdown.tracking.times.clock import SECOND


@dataclass(frozen=True, eq=False)
class Fingerprints:
    """One row a fingerprint, in the order in which each room was surveyed.

    Attributes
    ----------
    rooms : (fingerprints,)
    shares : (fingerprints, sensors)
        Each sensor's readings, as a share of the busiest sensor's. So the rate at which a tag advertises cancels.
    levels : (fingerprints, sensors)
        The mean signal, with entries at the same places.
    """

    rooms: Ints
    shares: Sparse
    levels: Sparse

    @classmethod
    def of(cls, survey: Survey) -> Self:
        """Gather those of a survey's readings that have a room."""
        labelled, n_sensors = survey.room_of >= 0, len(survey.sensors)
        readings, rooms, scans = survey.readings[labelled], survey.room_of[labelled], survey.scans[labelled]
        moments = [_windows(readings)] if survey.has_times else [scans, _dealt(readings.sensors, scans)]
        keys, rows = np.unique(np.column_stack([rooms, readings.targets, *moments]), axis=0, return_inverse=True)
        cells, cell_of, counts = np.unique(
            rows.ravel() * n_sensors + readings.sensors, return_inverse=True, return_counts=True
        )
        row, sensor = np.divmod(cells, n_sensors)
        starts = np.searchsorted(row, np.arange(len(keys) + 1))
        busiest = np.maximum.reduceat(counts, starts[:-1])

        def table(values: Floats) -> Sparse:
            return csr_array((values, sensor, starts), shape=(len(keys), n_sensors))

        return cls(keys[:, 0], table(counts / busiest[row]), table(np.bincount(cell_of, readings.values) / counts))

    def __getitem__(self, which: Ints) -> Self:
        return type(self)(self.rooms[which], self.shares[which], self.levels[which])

    def __len__(self) -> int:
        return len(self.rooms)

    def entry_rows(self) -> Ints:
        """The fingerprint that each stored entry belongs to."""
        return np.repeat(np.arange(len(self)), np.diff(self.levels.indptr))


def _windows(readings: Readings) -> Ints:
    """Each reading's window of time, which is long enough for every sensor in range to report once."""
    ordered = readings[np.lexsort((readings.times, readings.sensors, readings.targets))]
    gaps = np.diff(ordered.times)
    repeats = gaps[(np.diff(ordered.sensors) == 0) & (np.diff(ordered.targets) == 0) & (gaps > 0)]
    length = max(SECOND, int(np.median(repeats))) if len(repeats) else SECOND
    # Regular scans then fall in the middles of windows, where jitter does not split them.
    windows: Ints = (readings.times - readings.times.min() + length // 2) // length
    return windows


def _dealt(sensors: Ints, scans: Ints) -> Ints:
    """Deal each scan's readings at random into as many hands as its busiest sensor has readings.

    Without times, a whole room's readings may be one scan, and nothing says which of them were taken together.
    """
    rng = np.random.default_rng(0)
    _, pile_of, sizes = np.unique(scans * (sensors.max() + 1) + sensors, return_inverse=True, return_counts=True)
    ranks = np.empty(len(sensors), np.intp)
    ranks[np.lexsort((rng.random(len(sensors)), pile_of))] = np.arange(len(sensors))
    ranks -= (np.cumsum(sizes) - sizes)[pile_of]
    n_hands = np.zeros(scans.max() + 1, np.intp)
    np.maximum.at(n_hands, scans, sizes[pile_of])
    places = (ranks + rng.random(len(sizes))[pile_of]) / sizes[pile_of]
    hands: Ints = (places * n_hands[scans]).astype(np.intp)
    return hands
