r"""What each of an agent's decisions cost, against the best policy.

Let $g$ be the probability of the best portal now, and $W$ the value of waiting. Waiting costs $\max(g - W, 0)$, and a
portal costs $\max(W - g, 0)$: those are losses by the moment. A portal whose probability is $c$ also costs $g - c$, by
the square. The mean of a run's losses is how far the agent's mean score is below the optimum. $W$ is net of
the cost for waiting, and what earlier waits have cost is part of neither value.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from trackdown.core.arrays import Floats, Ints
from trackdown.grid import Point
from trackdown.pomdp import StoppingPolicy
from trackdown.wumpus.cave import Cave
from trackdown.wumpus.model import stopping_problem


@dataclass(frozen=True, eq=False, repr=False)
class Judgement:
    """Some runs' decisions beside the best ones.

    Attributes
    ----------
    best_cells, now, waiting : (chances, runs)
        The best cell for a portal, its probability, and the value of waiting, which is 0 at the last chance.
    best_waits : (runs,)
        How often the policy would have waited.
    portal_cells, portal_chances : (runs,)
        The cell of the agent's portal, or -1 for a wall or none, and its exact probability.
    square_losses : (runs,)
        What the portal lost by its square.
    moment_losses : (chances, runs)
        What each decision lost by waiting, or by not waiting.
    """

    best_cells: Ints
    now: Floats
    waiting: Floats
    best_waits: Ints
    portal_cells: Ints
    portal_chances: Floats
    square_losses: Floats
    moment_losses: Floats


def judge(
    cave: Cave, policy: StoppingPolicy, beliefs: Floats, waits: Sequence[int], portals: Sequence[Point | None]
) -> Judgement:
    """Compare what an agent did with what `policy` would do.

    Parameters
    ----------
    beliefs : (chances, runs, states)
        From ``stopping_problem(cave).beliefs``.
    waits, portals
        For each run, how often the agent waited, and where it then opened the portal. None is a run without one.

    Returns
    -------
    Judgement
    """
    decisions = [policy.decide(each, cave.chances - chance) for chance, each in enumerate(beliefs)]
    now = np.array([each.now for each in decisions])
    waiting = np.array([each.waiting for each in decisions]).clip(-cave.waiting_cost, 1)
    waiting[cave.chances - 1 :] = 0
    ends = np.asarray(waits), np.arange(len(waits))

    opened = np.array([portal is not None for portal in portals])
    cells = cave.grid.cells_at(*np.array([portal or (-1, -1) for portal in portals]).T)
    next_squares = np.asarray(beliefs[ends] @ stopping_problem(cave).rewards)
    portal_chances = np.where(cells >= 0, next_squares[ends[1], cells], 0.0)

    moment_losses = np.maximum(now - waiting, 0) * (np.arange(cave.chances)[:, None] < ends[0])
    moment_losses[ends] = np.maximum(now, waiting)[ends] - np.where(opened, now[ends], -cave.waiting_cost)
    square_losses = opened * np.maximum(now[ends] - portal_chances, 0)
    best_cells = np.array([each.actions for each in decisions])
    best_waits = np.argmax([each.stops for each in decisions], axis=0)
    return Judgement(best_cells, now, waiting, best_waits, cells, portal_chances, square_losses, moment_losses)
