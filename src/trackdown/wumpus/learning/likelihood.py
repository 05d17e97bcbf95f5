"""How likely a set of runs is in any cave.

An agent ends a run by what it has read, so the runs' lengths say nothing more, and need no model.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from math import log
from typing import NamedTuple

import numpy as np

from trackdown.core.arrays import Bools, Floats
from trackdown.core.running.threads import spans
from trackdown.grid import Point
from trackdown.hmm import HMM
from trackdown.wumpus import readings
from trackdown.wumpus.cave import MAX_GPS_RADIUS, MAX_SQUARES, Cave
from trackdown.wumpus.model import STAY, States, transition_matrix

# The course does not say how a run starts. From rest, the Wumpus may act once, not at all, or for long.
LEAD_INS = 1, 0, 30
# One run in so many is taken to be noise, so that a garbled percept does not rule out every cave.
_GARBLED = 1e-9
_BELIEFS_AT_A_TIME = 2**22


class Hypothesis(NamedTuple):
    """A cave, and how a run starts: at rest on one of the weighted `origins`, and `lead_in` steps before a reading.

    Without origins, it starts on any square alike.
    """

    cave: Cave
    lead_in: int = LEAD_INS[0]
    origins: tuple[tuple[Point, float], ...] = ()

    def but(self, **changes: object) -> "Hypothesis":
        """The same start in a changed cave, as far as its squares are still there."""
        cave = self.cave.but(**changes)
        origins = tuple(each for each in self.origins if each[0] in cave.grid.labels)
        return Hypothesis(cave, self.lead_in, origins)

    def hmm(self) -> HMM:
        """The model of its readings."""
        grid = self.cave.grid
        states = States.of(grid)
        transition = transition_matrix(self.cave.motion, states)
        by_cell = np.full(grid.n_cells, 0.0 if self.origins else 1.0)
        for square, weight in self.origins:
            by_cell[grid.cell(square)] = weight
        return HMM(states.start(transition, self.lead_in, by_cell), transition, states.sensors(self.cave))


class Likelihood:
    """The likelihood of some runs, each a (steps, columns) array of readings. `work` counts steps times states.

    `cave` gives the ranges of a garbled run's readings, which are the same in every hypothesis.
    """

    def __init__(self, runs: Sequence[Floats], cave: Cave) -> None:
        self.runs = runs
        self.work = 0
        self.readings = np.concatenate(runs)
        self._lengths = np.array([len(run) for run in runs])
        densities = _log_density_of_noise(self.readings, cave)
        self._as_noise = np.add.reduceat(densities, self._lengths.cumsum() - self._lengths)
        self._as_noise += log(_GARBLED)
        self._known: dict[Hypothesis, float] = {}
        self._impossible: dict[Hypothesis, Bools] = {}

    def __call__(self, hypothesis: Hypothesis) -> float:
        """The log-likelihood of all the runs."""
        if hypothesis not in self._known:
            self.by_run(hypothesis)
        return self._known[hypothesis]

    def by_run(self, hypothesis: Hypothesis) -> Floats:
        """The log-likelihood of each run."""
        hmm = hypothesis.hmm()
        self.work += len(self.readings) * hmm.n_states
        by_rules = hmm.log_likelihoods(self.readings, self._lengths)
        logs: Floats = np.logaddexp(by_rules, self._as_noise)
        self._known[hypothesis], self._impossible[hypothesis] = float(logs.sum()), np.isneginf(by_rules)
        return logs

    def impossible(self, hypothesis: Hypothesis) -> Bools:
        """Which runs cannot have happened."""
        if hypothesis not in self._impossible:
            self.by_run(hypothesis)
        return self._impossible[hypothesis]

    @cached_property
    def openings(self) -> Floats:
        """The readings that every run has, (runs, steps, columns). No agent's choice has shaped these."""
        steps = int(self._lengths.min())
        return np.array([run[:steps] for run in self.runs])

    def smoothed(self, hypothesis: Hypothesis) -> Iterator[Floats]:
        """The (runs, steps, states) beliefs of the possible runs' `openings`, a batch at a time."""
        hmm, openings = hypothesis.hmm(), self.openings[~self.impossible(hypothesis)]
        steps = openings.shape[1]
        for batch in spans(len(openings), max(1, _BELIEFS_AT_A_TIME // (steps * hmm.n_states))):
            some = openings[batch]
            beliefs = hmm.smooth(np.concatenate(some), np.full(len(some), steps)).beliefs
            self.work += 3 * beliefs.size
            yield beliefs.reshape(len(some), steps, -1)

    def extent(self, gps_radius: int) -> tuple[int, int]:
        """The least width and height that hold nearly all the fixes."""
        fixes = np.vstack([self.readings[:, readings.TRACKER], self.readings[:, readings.GPS] - gps_radius]) + 1
        fixes = fixes[~np.isnan(fixes[:, 0])]
        width, height = np.quantile(fixes, 0.995, axis=0, method="nearest") if len(fixes) else (1, 1)
        return int(width), int(height)

    def least_gps_radius(self) -> int:
        """The least radius that allows nearly all the jumps from one fix to the next. The Wumpus makes one square."""
        jumps = np.abs(np.diff(self.openings[:, :, readings.GPS], axis=1))
        jumps = jumps[~np.isnan(jumps)]
        return min(int(np.quantile(jumps, 0.995, method="nearest")) // 2, MAX_GPS_RADIUS) if len(jumps) else 0

    def wall_gains(self, hypothesis: Hypothesis) -> Floats:
        r"""For each open cell, roughly what a wall there would add to the log-likelihood, all from one smoothing.

        A wall rules out the paths that enter the cell. If $x$ is how much more often a run probably entered it than
        runs do, the run's likelihood changes by a factor of about $1 - x$, whose logarithm is about $-x - x^2/2$.
        """
        hmm, states = hypothesis.hmm(), States.of(hypothesis.cave.grid)
        first_of_cell = np.flatnonzero(np.diff(states.cells, prepend=-1))

        def entries(beliefs: Floats) -> Floats:
            moves = beliefs[:, 1:].sum(axis=1) * (states.last_actions != STAY)
            return np.add.reduceat(beliefs[:, 0] + moves, first_of_cell, axis=1)

        usual = entries(hmm.filter(readings.blank(hypothesis.cave, self.openings.shape[1])).beliefs[None])
        gains = np.zeros(len(first_of_cell))
        for beliefs in self.smoothed(hypothesis):
            excess = entries(beliefs) - usual
            gains -= (excess + excess**2 / 2).sum(axis=0)
        return gains


def _log_density_of_noise(rows: Floats, cave: Cave) -> Floats:
    """Each step's log-density, if every number in it were drawn at random from its range."""
    choices = np.empty(rows.shape[1])
    choices[readings.TRACKER] = choices[readings.GPS] = MAX_SQUARES + 2 * cave.gps_radius
    choices[readings.NOISE] = cave.noise.loudest
    choices[readings.MICROPHONES] = 3
    logs: Floats = ~np.isnan(rows) @ -np.log(choices)
    return logs
