"""The columns of an array of readings. It has a row a step, and NaN for what was not read."""

import numpy as np

from trackdown.core.arrays import Floats
from trackdown.wumpus.cave import Cave

TRACKER = slice(0, 2)
GPS = slice(2, 4)
NOISE = 4
MICROPHONES = slice(5, None)  # In the order of `Cave.microphones`.


def blank(cave: Cave, *shape: int) -> Floats:
    """Readings in which nothing was read."""
    return np.full((*shape, MICROPHONES.start + len(cave.microphones)), np.nan)
