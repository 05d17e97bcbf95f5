"""What the kernels of HSVI work on.

A *layer* is one of the `Blocks` at one step; without a horizon all steps are step 0. Each layer has its own alpha
vectors, which are the lower bound on its beliefs, and its own sawtooth points, which are the upper bound.

Kernels cannot grow an array. So each sort of thing lives in a *pool* that has room to spare, and `Store.counts` says
how much of it is used. Indices are often cast to unsigned, which spares compiled code its test for negative ones.
"""

from math import inf
from typing import NamedTuple

import numpy as np

from trackdown.core.arrays import CSR, Array, Floats, Ints
from trackdown.pomdp.pointbased.blocks import Blocks
from trackdown.pomdp.pointbased.window import Window

PAGE = 32
MAX_DEPTH = 1000
# What one backup can round away, as a share of the numbers in it.
ROUNDING = 1e-14
# Up to so many entries in its tables, a search may well end before it could have been compiled.
_SMALL_MODEL = 100

# The places in `Store.counts`. First comes how much of each pool is used.
NODES, ENTRIES, LINKS, ALPHA_VECTORS, VALUES, SUCCESSORS, PAGES, CELLS, POINTS = range(9)
POOLS = 9
SERIAL = 9  # The number that the next sawtooth point gets.
WORK = 10  # Rough machine cycles since the search's present slice began.
CHANGES = 11  # How often either bound has been improved.
CORNERS_SERIAL = 12  # What SERIAL was when the corners were last lowered.
DRAW = 13  # The state of the random numbers.
PENDING = 14  # How many nodes of the present trial's path are still to be backed up.
FOLLOWS_POLICY = 15  # Whether the next trial does.
COUNTS = 16

NODE = np.dtype(
    [
        ("layer", "i8"),
        ("first", "i8"),  # The belief is `size` entries of `BeliefGraph.slots` and `weights`, from here on.
        ("size", "i8"),
        ("first_link", "i8"),  # It has one link for each edge of its block.
        ("best", "i8"),  # Its best alpha vector, or -1.
        ("alpha_vectors_seen", "i8"),
        ("point", "i8"),  # Its sawtooth point, or -1.
        ("key", "i8"),
        ("upper", "f8"),
        ("lower", "f8"),
        ("noise", "f8"),  # A change of value so small that it may be rounding.
    ]
)
LINK = np.dtype(
    [
        ("probability", "f8"),  # Of the observation. The child's bounds are multiplied by it.
        ("upper", "f8"),  # Infinite until the child is first looked at.
        ("lower", "f8"),
        ("best", "i4"),
        ("alpha_vectors_seen", "i4"),  # A later visit reads only what is newer than these two.
        ("points_seen", "i4"),
        ("child", "i4"),  # Its node, or -1 until a trial goes there.
    ]
)
ALPHA_VECTOR = np.dtype(
    [
        ("layer", "i8"),
        ("action", "i8"),
        ("first", "i8"),  # In `LowerBound.values`, which has a value for each of the block's first `size` slots.
        ("size", "i8"),
        ("first_successor", "i8"),  # In `LowerBound.successors`, which has one for each edge of the action.
    ]
)
PAGE_HEAD = np.dtype(
    [
        ("first", "i8"),
        ("previous", "i8"),
        ("size", "i8"),  # How many alpha vectors it has, and how many slots.
        ("length", "i8"),
        ("is_padded", "i8"),  # Whether it has one that is shorter, and so is filled up with the floor.
    ]
)
POINT = np.dtype(
    [
        ("previous", "i4"),  # The layer's next older point, or -1.
        ("next", "i4"),  # Its next newer one, or -1.
        ("serial", "i4"),
        ("node", "i4"),
        ("top", "i4"),  # The slots of its three heaviest states.
        ("second", "i4"),
        ("third", "i4"),
        ("gain", "f8"),  # How far it lies below the plane through the corners.
        ("by_top", "f8"),  # The gain over the weight of each of the three. A 0 here switches the point off.
        ("by_second", "f8"),
        ("by_third", "f8"),
    ],
    align=True,
)


class Problem(NamedTuple):
    """The model. All values are rewards, so costs are negated."""

    blocks: Blocks
    window: Window
    transitions: CSR  # Its row is ``action * states + state``, so that the rows of one belief lie close together.
    rewards: Floats  # (states, actions)
    discount: float
    has_horizon: bool
    fast_informed: Floats  # The fast informed bound, (steps, states, actions).
    floor: Floats  # What every policy earns from each state.
    noise: Floats  # For each state, a change of value so small that it may be rounding.


class BeliefGraph(NamedTuple):
    """The beliefs that trials have visited, from the openings on."""

    nodes: Array
    rewards: Floats  # (nodes, actions)
    upper_q: Floats  # (nodes, actions)
    slots: Array
    weights: Floats
    links: Array
    table: Array  # A hash table of one more than the nodes' numbers. A newcomer takes the place of an older one.


class LowerBound(NamedTuple):
    """Every alpha vector that was made. Those still in use have a copy on their layer's pages."""

    alpha_vectors: Array
    values: Floats
    successors: Array
    pages: Array
    page_members: Array  # (pages, PAGE): the alpha vectors' numbers, rising.
    cells: Floats  # A page's values, slot by slot, so that all its products are worked out side by side.
    last_pages: Ints  # (layers,)


class UpperBound(NamedTuple):
    """The sawtooth: a value for each belief that is certain of its state, and points below the plane through those."""

    corners: Floats  # (steps, states)
    points: Array
    last_points: Ints  # (layers,)


class Store(NamedTuple):
    """All that the search has found."""

    counts: Ints
    graph: BeliefGraph
    lower: LowerBound
    upper: UpperBound


class Scratch(NamedTuple):
    """The belief in hand is listed in `slots`, `states` and `weights`, and need not add up to 1."""

    slots: Array
    states: Array
    weights: Floats
    predicted: Floats  # (states,), all zero between uses.
    by_slot: Floats  # (slots,), all zero between uses.
    earnings: Floats  # (states,), all zero between uses.
    scores: Floats  # (PAGE,)
    by_action: Floats  # (actions,)
    path: Ints  # The nodes of the present trial.


def steps_or_whole_search(problem: Problem, steps: float) -> float:
    """A kernel's `work`. Only a small model's search is judged call by call: any other is sure to repay compiling."""
    entries = len(problem.blocks.states) + len(problem.transitions.data)
    return steps if entries <= _SMALL_MODEL else inf
