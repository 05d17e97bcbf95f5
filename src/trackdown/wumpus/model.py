"""The game as a stopping problem over a hidden Markov model."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy import sparse

from trackdown.core.arrays import Bools, Floats, Ints, Sparse
from trackdown.grid import DIRECTIONS, Grid
from trackdown.hmm import HMM
from trackdown.pomdp import StoppingProblem
from trackdown.wumpus.behaviour import Motion
from trackdown.wumpus.cave import Cave
from trackdown.wumpus.sensors import CaveSensors

STAY = 4
_ACTIONS = (*DIRECTIONS, "stay")


class States(NamedTuple):
    """Every pair of a cell and a last action that can occur. Actions 0 to 3 are `DIRECTIONS`, and then comes `STAY`."""

    cells: Ints
    last_actions: Ints
    open_sides: Bools  # (states, 4)
    successors: Ints  # (states, 5): the state after each action, or -1 where a wall is in the way.

    @classmethod
    def of(cls, grid: Grid) -> "States":
        """The states of a cave, cell by cell."""
        reached = np.column_stack([grid.neighbours, np.arange(grid.n_cells)])
        # The Wumpus can have gone north only if there is a cell to its south, and so on.
        can_occur = reached[:, [2, 3, 0, 1, STAY]] >= 0
        cells, last_actions = np.nonzero(can_occur)
        numbers = np.cumsum(can_occur).reshape(can_occur.shape) - 1
        targets = reached[cells]
        successors = np.where(targets >= 0, numbers[targets, np.arange(5)], -1)
        return cls(cells, last_actions, targets[:, :STAY] >= 0, successors)

    def transition(self, action_probabilities: Floats) -> Sparse:
        """The transition matrix, from the probability of each action in each state."""
        states, actions = np.nonzero((self.successors >= 0) & (action_probabilities > 0))
        entries = action_probabilities[states, actions], (states, self.successors[states, actions])
        return sparse.csr_array(entries, shape=(len(self.cells), len(self.cells)))

    def start(self, transition: Sparse, lead_in: int = 1, by_cell: Floats | None = None) -> Floats:
        """The Wumpus rests on a square, by default any alike, and acts `lead_in` times before the first reading."""
        weights = (self.last_actions == STAY) * (1.0 if by_cell is None else by_cell[self.cells])
        start: Floats = weights / weights.sum()
        for _ in range(lead_in):
            start = np.asarray(start @ transition)
        return start

    def sensors(self, cave: Cave) -> CaveSensors:
        """The cave's sensors as an emission over these states."""
        return CaveSensors(cave, self.cells, self.last_actions != STAY)


def intended_moves(motion: Motion, states: States) -> Floats:
    """The probability that the Wumpus sets out in each direction, (states, 4), whether or not a wall is there."""
    by_turn = np.array([motion.straight, motion.right, motion.back, motion.left])
    after_move = by_turn[(np.arange(4) - states.last_actions[:, None]) % 4]
    sides = np.maximum(states.open_sides.sum(axis=1, keepdims=True), 1)
    after_stay = states.open_sides * ((1 - motion.stay) / sides)
    return np.where(states.last_actions[:, None] == STAY, after_stay, after_move)


def or_else_stay(moves: Floats, states: States) -> Floats:
    """The probability of each action, (states, 5). What is blocked or left over is staying."""
    possible = moves * states.open_sides
    # Rounded, so that moves which add up to 1 leave no dust that would make staying possible.
    staying = np.maximum((1 - possible.sum(axis=1)).round(14), 0.0)
    return np.column_stack([possible, staying])


def transition_matrix(motion: Motion, states: States) -> Sparse:
    """The Wumpus's motion as a Markov chain."""
    return states.transition(or_else_stay(intended_moves(motion, states), states))


@lru_cache(maxsize=16)
def stopping_problem(cave: Cave) -> StoppingProblem:
    """The game as a problem of optimal stopping.

    Returns
    -------
    StoppingProblem
        The states of its HMM are ``(x, y, last action)``. Its actions are the open squares, row by row, and each pays
        the probability that the Wumpus goes there next.
    """
    grid, states = cave.grid, States.of(cave.grid)
    transition = transition_matrix(cave.motion, states)
    names = [(*grid.point(cell), _ACTIONS[last]) for cell, last in zip(states.cells, states.last_actions, strict=True)]
    hmm = HMM(states.start(transition), transition, states.sensors(cave), states=names)
    size = len(names)
    on_square = sparse.csr_array((np.ones(size), (np.arange(size), states.cells)), shape=(size, grid.n_cells))
    rewards = transition @ on_square
    return StoppingProblem(hmm, rewards, readings=cave.readings, chances=cave.chances, waiting_cost=cave.waiting_cost)


def square_beliefs(cave: Cave, readings: Floats) -> tuple[Floats, Floats]:
    """Filter one run's readings exactly.

    Parameters
    ----------
    readings : (steps, columns)
        As in `Percept` and `Runs`.

    Returns
    -------
    present, following : (steps, height, width)
        After each reading, the distribution of the square that the Wumpus is on, and of the one that it goes to next.
    """
    beliefs = stopping_problem(cave).hmm.filter(readings).beliefs
    present = [present_square(cave, belief) for belief in beliefs]
    return np.array(present), np.array([next_square(cave, belief) for belief in beliefs])


def present_square(cave: Cave, belief: Floats) -> Floats:
    """The distribution of the Wumpus's square, (height, width), given a belief over the model's states."""
    return cave.grid.spread(np.bincount(_cells_of_states(cave), belief))


@lru_cache(maxsize=16)
def _cells_of_states(cave: Cave) -> Ints:
    return States.of(cave.grid).cells


def next_square(cave: Cave, belief: Floats) -> Floats:
    """The distribution of the Wumpus's next square, (height, width), given a belief over the model's states."""
    return cave.grid.spread(np.asarray(belief @ stopping_problem(cave).rewards))
