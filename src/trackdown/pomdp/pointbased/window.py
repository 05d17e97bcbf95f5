"""The states that trials can reach so far. The search spends nothing on the others.

A belief that spreads slowly ends up on a block of all states, but a trial of depth d meets only those within d steps of
the start. Each block lists its states from near to far, so those are its first slots. New alpha vectors have values for
just these. In any other state they count as the *floor*, which every policy earns, so they stay true bounds. The window
widens as the trials deepen.
"""

from typing import NamedTuple

import numpy as np

from trackdown.core.arrays import Array, Ints
from trackdown.pomdp.pointbased.blocks import Blocks

# So few members are not worth leaving any out.
FEW_MEMBERS = 2000


class Window(NamedTuple):
    """How many slots of each block are within it; and where each edge's entries end that those can lead to."""

    sizes: Ints
    entry_ends: Ints


def window_for(blocks: Blocks, depth: int) -> Window:
    """It holds every belief that is up to `depth` steps from the start."""
    is_near = blocks.distances[blocks.members] <= depth
    if len(is_near) <= max(FEW_MEMBERS, 2 * int(is_near.sum())):
        return Window(np.diff(blocks.firsts), blocks.entry_firsts[1:].copy())
    n_entries = _counts(blocks.distances[blocks.states] <= depth + 1, blocks.entry_firsts)
    return Window(_counts(is_near, blocks.firsts), blocks.entry_firsts[:-1] + n_entries)


def _counts(flags: Array, firsts: Ints) -> Ints:
    """How many flags are set in each range. None is empty."""
    return np.asarray(np.add.reduceat(flags, firsts[:-1], dtype=np.intp))
