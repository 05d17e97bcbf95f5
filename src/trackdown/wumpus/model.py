"""The game as a stopping problem over a hidden Markov model."""

from functools import lru_cache

import numpy as np
from scipy import sparse

from trackdown.core.arrays import Floats
from trackdown.grid import DIRECTIONS
from trackdown.hmm import HMM
from trackdown.pomdp import StoppingProblem
from trackdown.wumpus.cave import Cave
from trackdown.wumpus.sensors import CaveSensors

_STAYED = 4
_ACTIONS = (*DIRECTIONS, "stay")


@lru_cache(maxsize=16)
def stopping_problem(cave: Cave) -> StoppingProblem:
    """The game as a problem of optimal stopping.

    Returns
    -------
    StoppingProblem
        The states of its HMM are ``(x, y, last action)``. Its actions are the open squares, row by row, and each pays
        the probability that the Wumpus goes there next.
    """
    grid = cave.grid
    neighbours = grid.neighbours.tolist()
    states = [
        (cell, action)
        for cell, around in enumerate(neighbours)
        for action in range(5)
        if action == _STAYED or around[(action + 2) % 4] >= 0
    ]
    numbers = {state: number for number, state in enumerate(states)}
    sources, targets, probabilities = [], [], []
    for number, (cell, action) in enumerate(states):
        for taken, probability in _action_probabilities(cave, neighbours[cell], action).items():
            sources.append(number)
            targets.append(numbers[cell if taken == _STAYED else neighbours[cell][taken], taken])
            probabilities.append(probability)
    size = len(states)
    transition = sparse.csr_array((probabilities, (sources, targets)), shape=(size, size))
    cells, actions = np.array(states).T
    hmm = HMM(
        ((actions == _STAYED) / grid.n_cells) @ transition,
        transition,
        CaveSensors(cave, cells, actions != _STAYED),
        states=[(*grid.point(cell), _ACTIONS[action]) for cell, action in states],
    )
    on_square = sparse.csr_array((np.ones(size), (np.arange(size), cells)), shape=(size, grid.n_cells))
    return StoppingProblem(hmm, transition @ on_square, readings=cave.readings, chances=cave.chances)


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
    problem = stopping_problem(cave)
    beliefs = problem.hmm.filter(readings).beliefs
    cells = [cave.grid.cell(state[:2]) for state in problem.hmm.states]
    here = [cave.grid.spread(np.bincount(cells, belief, cave.grid.n_cells)) for belief in beliefs]
    return np.array(here), np.array([next_square(cave, belief) for belief in beliefs])


def next_square(cave: Cave, belief: Floats) -> Floats:
    """The distribution of the Wumpus's next square, (height, width), given a belief over the model's states."""
    return cave.grid.spread(np.asarray(belief @ stopping_problem(cave).rewards))


def _action_probabilities(cave: Cave, neighbours: list[int], last: int) -> dict[int, float]:
    motion = cave.motion
    sides = [side for side in range(4) if neighbours[side] >= 0]
    if last == _STAYED:
        moves = {side: (1 - motion.stay) / len(sides) for side in sides}
    else:
        wanted = {last: motion.straight, (last - 1) % 4: motion.left, (last + 1) % 4: motion.right}
        moves = {side: wanted[side] for side in wanted if side in sides}
    # Rounded, so that moves which add up to 1 leave no dust that would make staying possible.
    return moves | {_STAYED: max(0.0, round(1 - sum(moves.values()), 14))}
