"""Each ghost's colour, and the colour of the beliefs on each cell."""

import numpy as np

from trackdown.core.arrays import Array, Floats
from trackdown.core.display.palette import DISTINCT
from trackdown.grid import Grid

# The brighter ones first, since they lie on a dark floor.
_ORDER = (4, 1, 2, 3, 6, 5, 0, 7)
_FLOOR, _WALL = (14, 16, 24), (74, 78, 92)


def ghost_colour(ghost: int) -> str:
    """The colour in which a ghost is drawn.

    Parameters
    ----------
    ghost : int
        Its number, from 0.

    Returns
    -------
    str
        As `#rrggbb`.
    """
    return DISTINCT[_ORDER[ghost % len(_ORDER)]]


def belief_colours(grid: Grid, beliefs: Floats) -> Array:
    """The beliefs as a picture. A cell has the colour of its likeliest ghost, brighter where that is likelier.

    Parameters
    ----------
    grid : Grid
        The maze's cells.
    beliefs : ndarray of shape (ghosts, cells + 1)
        As a tracker gives them.

    Returns
    -------
    ndarray of shape (height, width, 3)
        Red, green and blue, as bytes.
    """
    shades = np.sqrt(beliefs[:, :-1] / beliefs.max(axis=1, keepdims=True))
    tints = np.array([list(bytes.fromhex(ghost_colour(ghost)[1:])) for ghost in range(len(beliefs))])
    picture = np.full((grid.height, grid.width, 3), _WALL, np.uint8)
    picture[grid.is_open] = _FLOOR + 0.85 * shades.max(axis=0)[:, None] * (tints[shades.argmax(axis=0)] - _FLOOR)
    return picture
