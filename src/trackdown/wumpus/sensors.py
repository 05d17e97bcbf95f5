"""The likelihood of the cave's readings, with the microphones' shared noise integrated exactly."""

from itertools import product
from math import prod
from typing import Any

import numpy as np
from scipy import sparse

from trackdown.core.arrays import Array, Bools, Floats, Ints, Matrix, kernel_array
from trackdown.core.errors import InputError
from trackdown.core.jit import kernel
from trackdown.core.reading import checks
from trackdown.core.running.threads import spans
from trackdown.hmm import Emission, Evidence
from trackdown.wumpus import readings
from trackdown.wumpus.cave import LOUDNESS_LEVELS, NOISE_AFTER_MOVE, NOISE_AFTER_STAY, REPORT_CHANCES, Cave
from trackdown.wumpus.simulator import sense

_NOISE_RANGES = np.array([NOISE_AFTER_STAY, NOISE_AFTER_MOVE])
_LISTING_LIMIT = 100_000_000  # Observations times states.
_MOST_LISTED_ENTRIES = 8_000_000


class CaveSensors(Emission):
    """The cave's sensors as an emission over states, each of which has a cell and has moved or not.

    Seen from one cell, each microphone changes band at two values of the noise N. Those values cut N's
    range into pieces, on each of which the reports have one constant chance: the integral is a short sum.
    """

    def __init__(self, cave: Cave, cells: Ints, moved: Bools) -> None:
        self.n_states = len(cells)
        self._cave, self._cells, self._moved = cave, cells, moved
        offsets = cave.grid.points - np.reshape(cave.microphones, (-1, 1, 2))
        # The least noise that reaches each level: (levels, microphones, cells).
        needed = np.multiply.outer(LOUDNESS_LEVELS, np.square(offsets).sum(axis=2))
        cuts = needed.reshape(-1, cave.grid.n_cells)
        in_range = (cuts > _NOISE_RANGES.min()) & (cuts <= _NOISE_RANGES.max())
        cuts = np.sort(np.where(in_range, cuts, np.inf), axis=0)[: in_range.sum(axis=0).max()]
        rim = np.ones((1, cave.grid.n_cells))
        self._edges = np.vstack([rim * _NOISE_RANGES.min(), cuts, rim * np.inf])  # (pieces + 1, cells)
        self._shares = np.array([np.diff(self._edges.clip(*ends), axis=0) / np.ptp(ends) for ends in _NOISE_RANGES])
        bands = (self._edges[:-1] >= needed[:, :, None]).sum(axis=0)  # (microphones, pieces, cells)
        self._report_chances = np.moveaxis(np.array(REPORT_CHANCES)[bands], -1, 1).copy()
        self._coordinates = cave.grid.points.T.astype(np.float64, order="C")
        self._slots = (moved * cave.grid.n_cells + cells).astype(np.uint32)

    def prepare(self, observations: Any) -> Floats:
        rows = checks.numbers(observations, "readings", copy=None)
        columns = readings.blank(self._cave).size
        if rows.ndim != 2 or rows.shape[1] != columns:
            raise InputError(f"this cave's readings have {columns} columns and a row a step, not shape {rows.shape}")
        return rows

    def _likelihoods(self, observations: Array) -> Floats:
        rows = kernel_array(self.prepare(observations))
        table = np.empty((len(rows), self.n_states))
        _fill(rows, self._coordinates, self._edges, self._shares, self._report_chances, self._slots, table)
        return table

    def evidence(self, observations: Array) -> Evidence:
        return Evidence.from_probabilities(self._likelihoods(observations))

    def log_likelihoods(self, observations: Array) -> Floats:
        return self.evidence(observations).logs()

    def sample(self, states: Ints, rng: np.random.Generator) -> Floats:
        return sense(self._cave, self._cells[states], self._moved[states], rng)

    def table(self) -> Matrix | None:
        cave = self._cave
        # Between two of these levels all noises say the same, so each stretch is one observation.
        levels = np.union1d(self._edges[np.isfinite(self._edges)], _NOISE_RANGES)
        choices: list[tuple[slice | int, Array]] = []
        if "tracker" in cave.sensors:
            choices.append((readings.TRACKER, cave.grid.points))
        if "gps" in cave.sensors:
            choices.append(
                (readings.GPS, np.array(list(product(range(-1, cave.width + 1), range(-1, cave.height + 1)))))
            )
        if "noise" in cave.sensors:
            choices.append((readings.NOISE, (levels[:-1] + levels[1:]) / 2))
        choices += [(readings.MICROPHONES.start + k, np.arange(3)) for k in range(len(cave.microphones))]
        count = prod(len(values) for _, values in choices)
        if count * self.n_states > _LISTING_LIMIT:
            return None
        parts = []
        for span in spans(count, max(1, 2**20 // self.n_states)):
            codes = np.arange(span.start, span.stop)
            listed = readings.blank(cave, len(codes))
            for columns, values in choices:
                codes, picks = np.divmod(codes, len(values))
                listed[:, columns] = values[picks]
            chances = self._likelihoods(listed)
            if "noise" in cave.sensors:
                chances *= np.diff(levels)[np.searchsorted(levels, listed[:, readings.NOISE]) - 1, None]
            parts.append(sparse.csr_array(chances[chances.any(axis=1)]))
            if sum(part.nnz for part in parts) > _MOST_LISTED_ENTRIES:
                return None
        return sparse.csr_array(sparse.vstack(parts).T)

    def __repr__(self) -> str:
        return f"CaveSensors({', '.join(self._cave.sensors)})"


@kernel(allocates=True)
def _fill(
    rows: Floats,
    coordinates: Floats,
    edges: Floats,
    shares: Floats,
    report_chances: Floats,
    slots: Array,
    table: Floats,
) -> None:
    """The likelihood of each row of readings in each state. Inner loops run over cells, to vectorise."""
    _, pieces, cells = shares.shape
    joint = np.empty(pieces * cells)
    by_slot = np.empty(2 * cells)
    chances = report_chances.reshape(len(report_chances), 3, pieces * cells)
    for t in range(len(rows)):
        tracker_x = rows[t, 0]
        tracker_y = rows[t, 1]
        gps_x = rows[t, 2]
        gps_y = rows[t, 3]
        noise = rows[t, 4]
        joint[:] = 1.0
        for microphone in range(len(chances)):
            report = rows[t, 5 + microphone]
            if report == 0 or report == 1 or report == 2:
                factors = chances[microphone, int(report)]
                for i in range(len(joint)):
                    joint[i] *= factors[i]
            elif not np.isnan(report):
                joint[:] = 0.0
        by_slot[:] = 0.0
        for moved in range(2):
            sums = by_slot[moved * cells : (moved + 1) * cells]
            low, high = NOISE_AFTER_MOVE if moved else NOISE_AFTER_STAY
            density = (low <= noise <= high) / (high - low)
            for piece in range(pieces):
                chance = joint[piece * cells : (piece + 1) * cells]
                if np.isnan(noise):
                    for c in range(cells):
                        sums[c] += chance[c] * shares[moved, piece, c]
                elif density > 0:
                    for c in range(cells):
                        sums[c] += chance[c] * density * ((edges[piece, c] <= noise) & (noise < edges[piece + 1, c]))
            if not np.isnan(tracker_x):
                for c in range(cells):
                    sums[c] *= (coordinates[0, c] == tracker_x) & (coordinates[1, c] == tracker_y)
            if not np.isnan(gps_x):
                for c in range(cells):
                    sums[c] *= ((abs(coordinates[0, c] - gps_x) <= 1) & (abs(coordinates[1, c] - gps_y) <= 1)) * (1 / 9)
        for state in range(len(slots)):
            table[t, state] = by_slot[slots[state]]
