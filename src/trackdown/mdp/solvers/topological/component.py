"""One component as a model of its own, in which whatever follows outside it is part of the rewards.

A pair that stays in its state with probability p repeats until it leaves, so V = r + p V + rest is written as
V = (r + rest) / (1 - p). A component of one state then needs no iteration.
"""

from typing import NamedTuple

import numpy as np

from trackdown.core.arrays import CSR, Array, Floats, Ints
from trackdown.core.jit import part
from trackdown.mdp.model.backups import Rows, signed, unsigned
from trackdown.mdp.model.pairs import EPSILON

# More than a row's products can lose by falling below the range of floats.
_UNDERFLOW = 1e-300


class Problem(NamedTuple):
    """Sparse `rows`, with `leaks`, `doubts` and `merged` as in `Pairs`. Circling for free for ever is worth `rest`.

    `doubts` is read only if the rewards are `doubtful`.
    """

    rows: Rows
    leaks: Floats
    doubts: Floats
    doubtful: bool
    merged: int
    discount: float
    rest: float


class Solved(NamedTuple):
    """Each state's value, a bound on its error, and its best pair. The first two are 0 until the state is solved."""

    values: Floats
    errors: Floats
    choice: Ints


class Component(NamedTuple):
    """The `rows` of a component, with its states numbered from 0 and the discount in the probabilities.

    Attributes
    ----------
    exits, doubts, origins : (pairs,)
        The probability of leaving the component, how far the reward can be off, and the pair in the whole model.
    rounding
        The most that rounding can change a backup, as a share of the numbers that it adds up.
    """

    rows: Rows
    exits: Floats
    doubts: Floats
    origins: Array
    rounding: float


@part(in_order=True)
def look_ahead(problem: Problem, solved: Solved, state: int, pair: int) -> tuple[float, float, float]:
    """What a pair earns from its reward and the solved states, the error in that, and its probability of moving."""
    indptr, indices, probabilities = problem.rows.transitions
    entry, end = indptr[unsigned(pair)], indptr[unsigned(pair + 1)]
    rounding = _rounding(problem, signed(end - entry))
    mean = error = away = size = 0.0
    stays = False
    while entry < end:
        successor, probability = indices[entry], probabilities[entry]
        if successor == state:
            stays = True
        else:
            value, its_error = solved.values[successor], solved.errors[successor]
            mean += probability * value
            error += probability * (its_error + rounding * abs(value))
            size += its_error + abs(value)
            away += probability
        entry += unsigned(1)
    reward = problem.rows.rewards[unsigned(pair)]
    value = reward + problem.discount * mean
    doubt = problem.doubts[unsigned(pair)] if problem.doubtful else 0.0
    error = (error + rounding * abs(reward) + doubt) * (1 + rounding) + (_UNDERFLOW if size else 0.0)
    if not stays:
        return value, error, 1.0
    # A sum, because 1 - p would lose a rare move.
    moving = 1 - problem.discount + problem.discount * (away + problem.leaks[unsigned(pair)])
    if moving == 0:
        return problem.rest if reward == 0 else reward * np.inf, 0.0, 0.0
    return value / moving, error / moving, moving


@part
def _rounding(problem: Problem, terms: int) -> float:
    """As `Pairs.rounding`, for a row of so many terms."""
    return EPSILON * (terms + problem.merged + 5)


@part(inline=False, allocates=True)
def restrict(problem: Problem, solved: Solved, members: Array, places: Array) -> Component:
    """The component of the states `members`. `places` is space for a number a state, and is 0 before and after."""
    firsts = problem.rows.firsts
    indptr, indices, probabilities = problem.rows.transitions
    n_pairs = n_entries = 0
    for k in range(len(members)):
        first, end = firsts[members[k]], firsts[members[k] + 1]
        places[members[k]] = k + 1
        n_pairs += end - first
        n_entries += signed(indptr[end] - indptr[first])
    own_firsts, origins = np.zeros(len(members) + 1, np.intp), np.empty(n_pairs, np.uint32)
    rewards, exits, doubts = np.empty(n_pairs), np.empty(n_pairs), np.empty(n_pairs)
    inside = CSR(np.zeros(n_pairs + 1, np.uint64), np.empty(n_entries, np.uint32), np.empty(n_entries))

    count = filled = longest = 0
    for k in range(len(members)):
        state = signed(members[k])
        for pair in range(firsts[state], firsts[state + 1]):
            reward, doubt, moving = look_ahead(problem, solved, state, pair)
            if reward == -np.inf and moving == 0:
                continue
            outside = problem.leaks[pair]
            for entry in range(indptr[pair], indptr[pair + 1]):
                place = places[indices[entry]] - 1
                if place < 0:
                    outside += probabilities[entry]
                elif place != k:
                    inside.indices[unsigned(filled)] = place
                    inside.data[unsigned(filled)] = problem.discount * probabilities[entry] / moving
                    filled += 1
            rewards[count], doubts[count], origins[count] = reward, doubt, pair
            exits[count] = (1 - problem.discount + problem.discount * outside) / moving if moving > 0 else 1.0
            longest = max(longest, signed(indptr[pair + 1] - indptr[pair]))
            count += 1
            inside.indptr[count] = filled
        own_firsts[k + 1] = count
    for state in members:
        places[state] = 0
    transitions = CSR(inside.indptr[: count + 1], inside.indices[:filled], inside.data[:filled])
    rows = Rows(own_firsts, rewards[:count], transitions, False)
    return Component(rows, exits[:count], doubts[:count], origins[:count], _rounding(problem, longest + 2))


@part(allocates=True)
def paying(component: Component, rewards: Floats) -> Component:
    """The same component with other rewards."""
    rows = Rows(component.rows.firsts, rewards, component.rows.transitions, False)
    return Component(rows, component.exits, component.doubts, component.origins, component.rounding)
