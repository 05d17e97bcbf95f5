"""Against random ghosts: score each move by how near it gets, what it catches, and what the next reading will tell.

    score(move) = sum over the ghosts of  focus * (TARGET . features) + (1 - focus) * (BYSTANDER . features)

A ghost's focus is a softmax, which favours one that is near, well located, and leaves a short tour of the others.
The weights come from an evolution strategy that minimised the rounds to catch four ghosts,
from random cells in five mazes of 43 to 241 cells. None of those is bundled, or in the benchmarks.
"""

from functools import lru_cache

import numpy as np

from trackdown.core.arrays import Floats, Ints
from trackdown.ghosts.hunting.tours import mean_distances, shortest_tours
from trackdown.ghosts.world.rules import Rules

_MAX_CELLS, _MAX_GHOSTS = 1000, 4
# The mean of these to the power of a ghost's distance is its nearness, and its closeness.
_NEAR, _CLOSE = 0.88, 0.6
_AHEAD = 3
# About the variance of a reading's error.
_NOISE = 4

# Each feature's weight for the ghost in focus, and for any other.
_WEIGHTS = {
    "log nearness": (4.84, -0.48),
    "log closeness": (1.06, 0.0),
    "closeness": (1.2, 0.48),
    "distance": (-0.075, 0.0),
    "stepped on": (2.52, 1.08),
    "walks in": (1.98, 1.08),
    "information": (0.8, 0.17),
    "information ahead": (0.145, 0.042),
    "information if near": (1.9, 0.0),
    "information ahead if near": (0.44, 0.0),
}
_TABLE = np.array(list(_WEIGHTS.values()))


def suits(rules: Rules) -> bool:
    """Whether the game is of the sort on which these weights beat the beam search."""
    return rules.kind == "random" and rules.jail <= _MAX_CELLS and rules.n_ghosts <= _MAX_GHOSTS


class Scorer:
    """Chooses moves in one maze."""

    def __init__(self, rules: Rules) -> None:
        self._rules = rules
        self._tables = lru_cache(max(8, 150_000 // rules.jail))(self._survey)

    def best_move(self, hunter: int, free: Floats) -> int:
        """The move, given each free ghost's belief over the cells."""
        moves, tables = self._tables(hunter)
        # Each of these means has a row for each legal move, of which staying is the last, and a column for each ghost.
        distance, nearness, closeness, stepped_on, walks_in, *moments = tables @ free.T
        information, ahead = _information(*moments[:2]), _information(*moments[2:])
        features = {
            "log nearness": np.log(nearness),
            "log closeness": np.log(closeness),
            "closeness": closeness,
            "distance": distance,
            "stepped on": stepped_on,
            "walks in": walks_in,
            "information": information,
            "information ahead": ahead,
            "information if near": information * nearness[-1],
            "information ahead if near": ahead * nearness[-1],
        }
        focus = self._focus(free, distance[-1], nearness[-1], closeness[-1])
        weights = _TABLE @ np.array([focus, 1 - focus])
        scores = np.einsum("fmg,fg->m", np.array([features[name] for name in _WEIGHTS]), weights)
        return int(moves[scores.argmax()])

    def _focus(self, free: Floats, distance: Floats, nearness: Floats, closeness: Floats) -> Floats:
        concentration = (free * free).sum(axis=1)
        appeal = 1.84 * np.log(nearness) + 0.22 * np.log(closeness) - 0.06 * distance + 0.29 * np.log(concentration)
        if len(free) > 2:
            apart = mean_distances(self._rules.maze, free)
            np.fill_diagonal(apart, 0)
            appeal += 0.033 * apart.sum(axis=1) / (len(free) - 1) - 0.164 * shortest_tours(apart)
        shares = np.exp(appeal - appeal.max())
        return np.asarray(shares / shares.sum())

    def _survey(self, hunter: int) -> tuple[Ints, Floats]:
        """The legal moves, and for each the functions of a ghost's cell whose means make the features."""
        rules, targets = self._rules, self._rules.maze.targets
        moves = np.flatnonzero(targets[hunter] >= 0)
        ends = far_ends = targets[hunter, moves]
        for _ in range(_AHEAD - 1):
            far_ends = np.where(targets[far_ends, moves] < 0, far_ends, targets[far_ends, moves])
        steps = np.array([rules.maze.steps_from(end) for end in ends.tolist()], np.float64)
        walks_in = (steps == 1) / (targets >= 0).sum(axis=1)
        tables = [steps, _NEAR**steps, _CLOSE**steps, steps == 0, walks_in]
        for cells in ends, far_ends:
            manhattan = np.array([rules.manhattan(cell) for cell in cells.tolist()])
            tables += manhattan, manhattan**2
        return moves, np.array(tables, np.float64)


def _information(mean: Floats, mean_square: Floats) -> Floats:
    """Twice the nats that a reading would give, if it and the Manhattan distance with these moments were normal."""
    return np.asarray(np.log1p(np.maximum(mean_square - mean**2, 0) / _NOISE))
