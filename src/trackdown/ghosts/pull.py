"""What a ghost is worth to a hunter: the discounted chance of catching it, if it could be seen."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
from scipy import sparse

from trackdown.core.arrays import Array
from trackdown.ghosts.rules import Rules
from trackdown.mdp import MDP, solve

FADE = 0.88
_MAX_CHASE_CELLS = 400
_FAR = 300
_CHASE_TOLERANCE = 1e-7


def pulls(rules: Rules) -> Callable[[int], Array]:
    """From the hunter's cell to the mean of ``FADE ** rounds`` for a ghost on each cell.

    Distance stands in for the rounds, unless the ghost reacts to the hunter and the maze is small enough to
    solve the chase. For other ghosts, solving it was measured to gain nothing.
    """
    steps = np.arange(rules.jail)
    # Far away it fades as a power, so that float32 never rounds a ghost away.
    by_distance = (FADE ** np.minimum(steps, _FAR) * (_FAR / np.maximum(steps, _FAR)) ** 4).astype(np.float32)
    if rules.reacts and rules.jail <= _MAX_CHASE_CELLS:
        table = FADE * solve(chase(rules), tolerance=_CHASE_TOLERANCE).values.reshape(rules.jail, rules.jail)
        np.fill_diagonal(table, 1)
        # Values near the solver's tolerance point nowhere, so from there on distance leads the way.
        least = 100 * _CHASE_TOLERANCE
        for hunter in np.flatnonzero(table.min(axis=1) < least).tolist():
            faint = table[hunter] < least
            table[hunter, faint] = least * by_distance[rules.maze.steps_from(hunter)[faint]]
        return lambda hunter: table[hunter].astype(np.float32)
    return lru_cache(max(256, 20_000_000 // rules.jail))(lambda hunter: by_distance[rules.maze.steps_from(hunter)])


def chase(rules: Rules) -> MDP:
    """Hunting one visible ghost. State ``hunter * cells + ghost``; a capture pays 1 and ends the process."""
    n, cells = rules.jail, np.arange(rules.jail)
    targets = np.where(rules.maze.targets < 0, cells[:, None], rules.maze.targets)
    laws = np.array([rules._chances(hunter, cells) for hunter in range(n)])
    laws[cells, cells] = np.arange(5) == 4  # A ghost that is stepped on gets no move.
    transitions, rewards = [], []
    for hunters in targets.T:
        successors = hunters[:, None, None] * n + targets
        transitions.append(
            sparse.csr_array((laws[hunters].ravel(), successors.ravel(), np.arange(0, 5 * n * n + 1, 5)), (n * n,) * 2)
        )
        rewards.append((laws[hunters] * (targets == hunters[:, None, None])).sum(axis=2).ravel())
    return MDP(transitions, np.transpose(rewards), FADE, terminal=np.eye(n, dtype=np.bool_).ravel())
