"""What the search's kernels work on.

A *shelf* is a block at a layer, and holds that block's vectors (the lower bound) and points (the upper one).
A node is a belief. For each edge it keeps the bounds on the child, times its chance, and how far through the
shelf it has looked, so that a later visit reads only what is new. Equal beliefs share a node. Bounds are always
read off the shelves for the true child, so a wrong match could waste time but not spoil them.
"""

from typing import NamedTuple

import numpy as np

from trackdown.core.arrays import CSR, Array, Floats, Ints

PAGE = 32
MAX_DEPTH = 1000
# What one backup can round away, as a share of the numbers in it.
ROUNDING = 1e-14
# How much of each pool is in use; then other counters.
NODES, ENTRIES, LINKS, VECTORS, VALUES, SUCCESSORS, PAGES, CELLS, POINTS = range(9)
POOLS = 9
SERIAL, WORK, CHANGES, CORNERS_SERIAL = range(9, 13)
COUNTS = 13

NODE = np.dtype(
    [(name, "i8") for name in ("shelf", "first", "size", "link", "best", "seen", "point", "key")]
    + [("upper", "f8"), ("lower", "f8"), ("noise", "f8")]
)
LINK = np.dtype(
    [(name, "f8") for name in ("chance", "upper", "lower")]
    + [(name, "i4") for name in ("best", "vectors_seen", "points_seen", "child")]
)
VECTOR = np.dtype([(name, "i8") for name in ("shelf", "action", "first", "successor")])
PAGE_HEAD = np.dtype([(name, "i8") for name in ("first", "previous", "size")])
POINT = np.dtype(
    [(name, "i4") for name in ("previous", "serial", "node", "top", "second", "third")]
    + [(name, "f8") for name in ("gain", "by_top", "by_second", "by_third")]
)


class Problem(NamedTuple):
    """`stride` is 1 with a horizon, where each step leads to the next layer, and 0 without.

    `noise` is, for each state, a change of value so small that it may be rounding.
    """

    discount: float
    stride: int
    noise: Floats
    rewards: Floats
    moves: CSR
    informed: Floats


class Store(NamedTuple):
    """All that the search has found. Pools grow between calls; `counts` says how much of each is used."""

    counts: Ints
    nodes: Array
    q: Floats
    slots: Array
    weights: Floats
    links: Array
    vectors: Array
    values: Floats
    successors: Array
    pages: Array
    page_members: Array
    cells: Floats
    points: Array
    last_pages: Ints
    last_points: Ints
    corners: Floats
    table: Array


class Scratch(NamedTuple):
    """`predicted`, `spread` and `earnings` are all zero between uses."""

    predicted: Floats
    spread: Floats
    earnings: Floats
    slots: Array
    states: Array
    weights: Floats
    scores: Floats
    path: Ints
