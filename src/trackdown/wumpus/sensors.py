"""The likelihood of the cave's readings, with the microphones' shared noise integrated exactly."""

from itertools import product
from math import prod
from typing import NamedTuple

import numpy as np
from scipy import sparse

from trackdown.core.arrays import Array, Bools, Floats, Ints, Matrix, kernel_array
from trackdown.core.errors import InputError
from trackdown.core.jit import kernel, part
from trackdown.core.reading import checks
from trackdown.core.running.threads import spans
from trackdown.hmm import Emission, Evidence
from trackdown.wumpus import readings
from trackdown.wumpus.cave import LOUDNESS_LEVELS, REPORT_PROBABILITIES, Cave
from trackdown.wumpus.simulator import sense

_LISTING_LIMIT = 100_000_000  # Observations times states.
_MOST_LISTED_ENTRIES = 8_000_000


class _Layout(NamedTuple):
    """What the kernel needs to know of a cave. The noise's range is cut into pieces, differently for each cell."""

    coordinates: Floats  # (2, cells)
    edges: Floats  # (pieces + 1, cells)
    shares: Floats  # (stayed or moved, pieces, cells): the probability that the noise lies in each piece.
    reports: Floats  # (microphones, 3, pieces * cells): the probability of each report.
    slots: Array  # (states,): the cell, plus the number of cells if the Wumpus has moved.
    noise_ranges: Floats  # (stayed or moved, low or high)
    gps_radius: int


class CaveSensors(Emission):
    """The cave's sensors as an emission over states, each of which has a cell and has moved or not.

    Seen from one cell, each microphone changes band at two values of the noise N. Those values cut N's
    range into pieces, on each of which the reports have one constant probability: the integral is a short sum.
    """

    def __init__(self, cave: Cave, cells: Ints, moved: Bools) -> None:
        self.n_states = len(cells)
        self._cave, self._cells, self._moved = cave, cells, moved
        ranges = np.array([cave.noise.stay, cave.noise.move])
        offsets = cave.grid.points - np.reshape(cave.microphones, (-1, 1, 2))
        # The least noise that reaches each level: (levels, microphones, cells).
        needed = np.multiply.outer(LOUDNESS_LEVELS, np.square(offsets).sum(axis=2))
        cuts = needed.reshape(-1, cave.grid.n_cells)
        in_range = (cuts > ranges.min()) & (cuts <= ranges.max())
        cuts = np.sort(np.where(in_range, cuts, np.inf), axis=0)[: in_range.sum(axis=0).max()]
        rim = np.ones((1, cave.grid.n_cells))
        edges = np.vstack([rim * ranges.min(), cuts, rim * np.inf])
        shares = np.array([np.diff(edges.clip(*ends), axis=0) / np.ptp(ends) for ends in ranges])
        bands = (edges[:-1] >= needed[:, :, None]).sum(axis=0)  # (microphones, pieces, cells)
        reports = np.moveaxis(np.array(REPORT_PROBABILITIES)[bands], -1, 1)
        self._layout = _Layout(
            coordinates=cave.grid.points.T.astype(np.float64, order="C"),
            edges=edges,
            shares=shares,
            reports=np.ascontiguousarray(reports).reshape(len(reports), 3, shares[0].size),
            slots=(moved * cave.grid.n_cells + cells).astype(np.uint32),
            noise_ranges=ranges,
            gps_radius=cave.gps_radius,
        )

    def prepare(self, observations: object) -> Floats:
        rows = checks.numbers(observations, "readings", copy=None)
        columns = readings.blank(self._cave).size
        if rows.ndim != 2 or rows.shape[1] != columns:
            raise InputError(f"this cave's readings have {columns} columns and a row a step, not shape {rows.shape}")
        return rows

    def likelihoods(self, observations: Array) -> Floats:
        """The probability or density of each row of readings in each state."""
        rows = kernel_array(self.prepare(observations))
        table = np.empty((len(rows), self.n_states))
        _fill(rows, self._layout, table)
        return table

    def evidence(self, observations: Array) -> Evidence:
        return Evidence.from_probabilities(self.likelihoods(observations))

    def log_likelihoods(self, observations: Array) -> Floats:
        return self.evidence(observations).logs()

    def sample(self, states: Ints, rng: np.random.Generator) -> Floats:
        return sense(self._cave, self._cells[states], self._moved[states], rng)

    def table(self) -> Matrix | None:
        cave = self._cave
        # Between two of these levels all noises say the same, so each stretch is one observation.
        edges = self._layout.edges
        levels = np.union1d(edges[np.isfinite(edges)], self._layout.noise_ranges)
        choices: list[tuple[slice | int, Array]] = []
        if "tracker" in cave.sensors:
            choices.append((readings.TRACKER, cave.grid.points))
        if "gps" in cave.sensors:
            xs, ys = (range(-cave.gps_radius, size + cave.gps_radius) for size in (cave.width, cave.height))
            choices.append((readings.GPS, np.array(list(product(xs, ys)))))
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
            likelihoods = self.likelihoods(listed)
            if "noise" in cave.sensors:
                likelihoods *= np.diff(levels)[np.searchsorted(levels, listed[:, readings.NOISE]) - 1, None]
            parts.append(sparse.csr_array(likelihoods[likelihoods.any(axis=1)]))
            if sum(each.nnz for each in parts) > _MOST_LISTED_ENTRIES:
                return None
        return sparse.csr_array(sparse.vstack(parts).T)

    def __repr__(self) -> str:
        return f"CaveSensors({', '.join(self._cave.sensors)})"


def _work(rows: Floats, layout: _Layout, table: Floats) -> int:
    return len(rows) * (layout.reports.size // 3 + layout.shares.size) + table.size


@kernel(work=_work, allocates=True)
def _fill(rows: Floats, layout: _Layout, table: Floats) -> None:
    """The likelihood of each row of readings in each state. Inner loops run over cells, to vectorise."""
    _, pieces, cells = layout.shares.shape
    joint = np.empty(pieces * cells)
    by_slot = np.empty(2 * cells)
    for t in range(len(rows)):
        _multiply_reports(rows[t, 5:], layout.reports, joint)
        for moved in range(2):
            by_cell = by_slot[moved * cells : (moved + 1) * cells]
            _integrate_noise(joint, rows[t, 4], moved, layout, by_cell)
            if not np.isnan(rows[t, 0]):
                _keep_near(rows[t, 0], rows[t, 1], 0, layout.coordinates, by_cell)
            if not np.isnan(rows[t, 2]):
                _keep_near(rows[t, 2], rows[t, 3], layout.gps_radius, layout.coordinates, by_cell)
        for state in range(len(layout.slots)):
            table[t, state] = by_slot[layout.slots[state]]


@part
def _multiply_reports(heard: Floats, reports: Floats, joint: Floats) -> None:
    """The probability of all the microphones' reports, for each piece and cell. Given those, they are independent."""
    for i in range(len(joint)):
        joint[i] = 1.0
    for microphone in range(len(reports)):
        report = heard[microphone]
        if report == 0 or report == 1 or report == 2:
            factors = reports[microphone, int(report)]
            for i in range(len(joint)):
                joint[i] *= factors[i]
        elif not np.isnan(report):
            for i in range(len(joint)):
                joint[i] = 0.0


@part
def _integrate_noise(joint: Floats, noise: float, moved: int, layout: _Layout, by_cell: Floats) -> None:
    """Sum over the pieces or, if the noise was read, take the one that holds it."""
    cells, edges, shares = len(by_cell), layout.edges, layout.shares
    low, high = layout.noise_ranges[moved, 0], layout.noise_ranges[moved, 1]
    for c in range(cells):
        by_cell[c] = 0.0
    for piece in range(shares.shape[1]):
        given_piece = joint[piece * cells : (piece + 1) * cells]
        if np.isnan(noise):
            for c in range(cells):
                by_cell[c] += given_piece[c] * shares[moved, piece, c]
        elif low <= noise <= high:
            density = 1 / (high - low)
            for c in range(cells):
                holds_noise = (edges[piece, c] <= noise) & (noise < edges[piece + 1, c])
                by_cell[c] += given_piece[c] * density * holds_noise


@part
def _keep_near(x: float, y: float, reach: int, coordinates: Floats, by_cell: Floats) -> None:
    """Weigh in a fix that is uniform on the squares within `reach` of the true one."""
    probability = 1 / (2 * reach + 1) ** 2
    for c in range(len(by_cell)):
        is_near = (abs(coordinates[0, c] - x) <= reach) & (abs(coordinates[1, c] - y) <= reach)
        by_cell[c] *= is_near * probability
