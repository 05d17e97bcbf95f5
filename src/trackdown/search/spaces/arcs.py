"""From edges as they were given to those that a graph keeps: their costs, their directions, and one for each pair."""

from dataclasses import replace

import numpy as np

from trackdown.core.arrays import Array, Floats
from trackdown.core.errors import InputError
from trackdown.search.reading.edge_list import EdgeList
from trackdown.search.spaces.space import MAX_COST


def checked(given: EdgeList) -> EdgeList:
    """The edges, without those from a node to itself, which no cheapest path needs."""
    valid, proper = (given.costs >= 0) & (given.costs <= MAX_COST), given.origins != given.targets
    if np.count_nonzero(valid & proper) == len(valid):  # On a few edges, this is much quicker than all().
        return given
    valid |= given.costs == np.inf
    for k in np.flatnonzero(~valid)[:1]:
        raise InputError(f"{given.describe(k)} costs {given.costs[k]:g}; a cost must be from 0 to {MAX_COST}")
    return replace(given, origins=given.origins[proper], targets=given.targets[proper], costs=given.costs[proper])


def cheapest(pairs: Array, costs: Floats) -> tuple[Array, Floats]:
    """Each pair once, in order, with the least of its costs."""
    order = pairs.argsort()
    pairs = pairs[order]
    is_first = np.empty(len(pairs), np.bool_)
    is_first[:1] = True
    is_first[1:] = pairs[1:] != pairs[:-1]
    (firsts,) = is_first.nonzero()
    return pairs[firsts], np.minimum.reduceat(costs[order], firsts)


def is_directed(given: EdgeList, pairs: Array, backs: Array) -> bool:
    """What edges mean whose owner did not say. Where that would be a guess, it is an error.

    `pairs` numbers each edge by its two ends, and `backs` by the same ends swapped.
    """
    if given.form in ("directed", "undirected"):
        return given.form == "directed"
    if given.form == "list" and np.count_nonzero(np.sort(pairs) != np.sort(backs)):
        return False  # Not a list of both directions, so those that it has are parallel edges.
    distinct, costs = cheapest(pairs, given.costs)
    there, back = distinct.searchsorted(pairs), distinct.searchsorted(backs).clip(max=len(distinct) - 1)
    returns = distinct[back] == backs
    differs = returns & (costs[there] != costs[back])
    if returns.all() and given.form != "list":
        return bool(differs.any())
    remedy = "pass directed=True to keep each direction as it is, or directed=False to walk every edge both ways"
    for k in np.flatnonzero(differs)[:1]:
        raise InputError(f"{given.describe(k)} costs {costs[there[k]]}, and {costs[back[k]]} back; {remedy}")
    if given.form == "matrix" and returns.any():
        raise InputError(f"{given.describe(int(returns.argmin()))} has none back, though others have; {remedy}")
    return False
