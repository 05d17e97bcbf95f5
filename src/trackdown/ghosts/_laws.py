"""Kernels for how ghosts move. The cell after the last one is jail."""

import numpy as np

from trackdown.core.arrays import Floats, Ints
from trackdown.core.jit import kernel, part
from trackdown.core.numerics.sampling import scan

RANDOM, STATIONARY, DIRECTIONAL, FLEEING, DISPERSING = range(5)


@part
def _manhattan(points: Ints, one: int, other: int) -> int:
    return int(abs(points[one, 0] - points[other, 0]) + abs(points[one, 1] - points[other, 1]))


@part
def _law(
    kind: int, targets: Ints, points: Ints, cell: int, hunter: int, ghosts: Ints, me: int, chances: Floats
) -> None:
    """The chance of each move from `cell`: an even share, and the rest for the moves of least cost."""
    legal, least = 0, np.inf
    for move in range(5):
        to, cost = targets[cell, move], 0.0
        if to < 0:
            cost = np.inf
        elif kind == STATIONARY:
            cost = 0.0 if to == cell else 1.0
        elif kind in (DIRECTIONAL, FLEEING):
            cost = float(_manhattan(points, to, hunter) * (1 if kind == DIRECTIONAL else -1))
        elif kind == DISPERSING:
            for other in range(len(ghosts)):
                if other != me and ghosts[other] < len(points):
                    cost += 1 / (1 + _manhattan(points, to, ghosts[other])) ** 2
        chances[move], least, legal = cost, min(least, cost), legal + (to >= 0)
    favoured, tied = 0, least + 1e-14 * abs(least)  # Equal sums can differ by their rounding.
    for move in range(5):
        favoured += chances[move] <= tied
    even = (1.0, 0.0, 0.2, 0.2, 0.5)[kind]
    for move in range(5):
        cost = chances[move]
        chances[move] = (cost < np.inf) * even / legal + (cost <= tied) * (1 - even) / favoured


@kernel
def lone_chances(kind: int, targets: Ints, points: Ints, hunter: int, cells: Ints, chances: Floats) -> None:
    """The law on each of `cells` for a ghost that is alone."""
    for k in range(len(cells)):
        _law(kind, targets, points, cells[k], hunter, cells[:0], 0, chances[k])


@kernel
def move_all(
    kind: int, targets: Ints, points: Ints, hunter: int, uniforms: Floats, chances: Floats, worlds: Ints
) -> None:
    """Move the free ghosts of each row of `worlds` in turn. One that ends on the hunter goes to jail at once."""
    for world in range(len(worlds)):
        ghosts = worlds[world]
        for me in range(len(ghosts)):
            if ghosts[me] == len(points):
                continue
            _law(kind, targets, points, ghosts[me], hunter, ghosts, me, chances)
            to = targets[ghosts[me], scan(chances, uniforms[world, me])]
            ghosts[me] = len(points) if to == hunter else to
