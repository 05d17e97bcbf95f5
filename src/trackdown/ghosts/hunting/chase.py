"""A ghost's chase value: the mean of ``DISCOUNT ** rounds`` until the hunter catches it, if it could be seen."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
from scipy import sparse

from trackdown.core.arrays import Array
from trackdown.ghosts.world.maze import MOVES
from trackdown.ghosts.world.rules import Rules, mechanics_of
from trackdown.mdp import MDP, solve

DISCOUNT = 0.88
_MAX_CHASE_CELLS = 400
_FAR = 300
_CHASE_TOLERANCE = 1e-7


def chase_values(rules: Rules) -> Callable[[int], Array]:
    """From the hunter's cell to the chase value of a ghost on each cell.

    Distance stands in for the rounds, unless the ghost reacts to the hunter and the maze is small enough to
    solve the chase. For other ghosts, solving it gains nothing.
    """
    steps = np.arange(rules.jail)
    # Far away it fades as a power, so that float32 never rounds a ghost away.
    near, far = np.minimum(steps, _FAR), np.maximum(steps, _FAR)
    by_distance = (DISCOUNT**near * (_FAR / far) ** 4).astype(np.float32)
    if rules.reacts and rules.jail <= _MAX_CHASE_CELLS:
        table = DISCOUNT * solve(_chase(rules), tolerance=_CHASE_TOLERANCE).values.reshape(rules.jail, rules.jail)
        np.fill_diagonal(table, 1)
        # Values near the solver's tolerance point nowhere, so from there on distance leads the way.
        least = 100 * _CHASE_TOLERANCE
        for hunter in np.flatnonzero(table.min(axis=1) < least).tolist():
            tiny = table[hunter] < least
            table[hunter, tiny] = least * by_distance[rules.maze.steps_from(hunter)[tiny]]
        return lambda hunter: table[hunter].astype(np.float32)
    return lru_cache(max(256, 20_000_000 // rules.jail))(lambda hunter: by_distance[rules.maze.steps_from(hunter)])


def _chase(rules: Rules) -> MDP:
    """Hunting one visible ghost. State ``hunter * cells + ghost``; a capture pays 1 and ends the process."""
    n, cells = rules.jail, np.arange(rules.jail)
    targets = np.where(rules.maze.targets < 0, cells[:, None], rules.maze.targets)
    motion, _ = mechanics_of(rules)
    laws = np.array([motion.probabilities(hunter, cells) for hunter in range(n)])
    laws[cells, cells] = np.array(MOVES) == "stay"  # A ghost that is stepped on gets no move.
    indptr = len(MOVES) * np.arange(n * n + 1)
    transitions, rewards = [], []
    for hunters in targets.T:  # One action: where it takes the hunter from each cell.
        # These two are by the hunter's cell, the ghost's cell and the ghost's move.
        probabilities = laws[hunters]
        successors = hunters[:, None, None] * n + targets
        transitions.append(sparse.csr_array((probabilities.ravel(), successors.ravel(), indptr), (n * n, n * n)))
        is_capture = targets == hunters[:, None, None]
        rewards.append((probabilities * is_capture).sum(axis=2).ravel())
    return MDP(transitions, np.transpose(rewards), DISCOUNT, terminal=np.eye(n, dtype=np.bool_).ravel())
