"""A slippery walk on a grid, as in Russell and Norvig's 4 x 3 world."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from trackdown.core.errors import InputError
from trackdown.core.labels import Labels
from trackdown.core.reading import checks, inputs
from trackdown.grid import DIRECTIONS, Grid, Point
from trackdown.mdp.model.process import MDP
from trackdown.mdp.model.tables import StartLike


def from_grid(
    grid: Grid | str,
    *,
    terminal: Mapping[Point, float] | None = None,
    reward: float | ArrayLike = -0.04,
    slip: float = 0.2,
    discount: float = 0.99,
    start: StartLike = None,
) -> MDP:
    """Build a walk north, east, south or west. Walking into a wall stays put.

    Parameters
    ----------
    grid
        A `Grid`, or its text.
    terminal
        The value of each point where the walk ends.
    reward : float or (height, width)
        For each step, by the cell that it starts from.
    slip
        The probability of going sideways instead, half to each side.
    discount, start
        As for `MDP`.

    Returns
    -------
    MDP
        Its states are the open points `(x, y)`.

    Examples
    --------
    >>> from_grid("..../.#../....", terminal={(3, 0): 1, (3, 1): -1})
    MDP(11 states, 4 actions, discount=0.99)
    """
    grid, slip = Grid.of(grid), checks.fraction(slip, "slip")
    if terminal is not None and not hasattr(terminal, "items"):
        raise InputError("terminal must give each point its value, as in {(3, 0): 1}")
    n = grid.n_cells
    given = inputs.array(reward, [Labels("row", grid.height), Labels("column", grid.width)], "reward")
    if given.shape not in ((), grid.is_open.shape):
        raise InputError(f"reward must be one number or have shape {grid.is_open.shape}, not {given.shape}")
    rewards = np.broadcast_to(given, grid.is_open.shape)[grid.is_open]
    ends = np.zeros(n, np.bool_)
    for point, value in () if terminal is None else terminal.items():
        cell = grid.cell(point, "the terminal point")
        rewards[cell], ends[cell] = value, True
    targets = np.where(grid.neighbours < 0, np.arange(n)[:, None], grid.neighbours).astype(np.int32)
    probabilities = np.tile([1 - slip, slip / 2, slip / 2], n)
    starts = np.arange(0, 3 * n + 1, 3, dtype=np.int32)
    transitions = [
        sparse.csr_array((probabilities, targets[:, [way, way - 1, (way + 1) % 4]].ravel(), starts), (n, n))
        for way in range(4)
    ]
    return MDP(transitions, rewards, discount, terminal=ends, start=start, states=grid.labels, actions=DIRECTIONS)
