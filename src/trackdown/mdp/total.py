"""Undiscounted problems, where the rewards simply add up.

States that can pass each other round for free are merged into one that may also stop, for 0. After that,
never ending is no option with a finite value, and policy iteration can keep to policies that end.
"""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from trackdown.core.arrays import Bools, Floats, Ints
from trackdown.core.errors import UnboundedError
from trackdown.mdp import discounted, structure
from trackdown.mdp.discounted import Answer
from trackdown.mdp.pairs import Pairs

_WARM_START_STATES = 2000


class _EndlessError(Exception):
    """A policy that is better than every ending one never ends from this state."""


def solve(pairs: Pairs, budget: int, describe: Callable[[int], str]) -> Answer:
    """The best total reward. `describe` names a state in the error if that is not finite."""
    groups, free = structure.end_components(pairs, pairs.rewards == 0)
    merged, origins = _merge(pairs, groups, free)
    everything = np.ones(len(origins), np.bool_)
    steps = structure.distances(merged, everything, _can_end(merged, everything))
    if steps.min() < 0:
        state = describe(int(np.argmax(steps[groups] < 0)))
        raise UnboundedError(f"the value of {state} is unbounded: it can never end, or stop collecting rewards")
    choice = np.where(steps == 0, merged.best(merged.leaks), structure.homing(merged, everything, steps))
    if merged.n_states > _WARM_START_STATES and len(origins) > merged.n_states:
        choice = _warm_start(merged, choice)
    try:
        values, choice, noise, done = _iterate(merged, choice, budget)
    except _EndlessError as endless:
        state = describe(int(np.argmax(groups == endless.args[0])))
        raise UnboundedError(f"the value of {state} is unbounded: it can reach a loop that gains for ever") from None
    return Answer(
        values[groups], _unmerge(pairs, groups, free, origins[choice]), _bound(merged, values, choice, noise), done
    )


def _merge(pairs: Pairs, groups: Ints, free: Bools) -> tuple[Pairs, Ints]:
    """One state for each group, and the origin of each new pair: an old one, or -1 for stopping."""
    resting = np.unique(groups[pairs.owners[free]])
    count = int(groups.max()) + 1
    origins = np.concatenate([np.flatnonzero(~free), np.full(len(resting), -1)])
    owners = np.concatenate([groups[pairs.owners[~free]], resting])
    origins = origins[np.argsort(owners, kind="stable")]
    joiner = sparse.csr_array((np.ones(len(groups)), (np.arange(len(groups)), groups)))
    matrix = sparse.vstack([pairs.matrix @ joiner, sparse.csr_array((1, count))], format="csr")[origins]
    firsts = np.concatenate([[0], np.cumsum(np.bincount(owners, minlength=count))])
    return Pairs.of(firsts, np.append(pairs.rewards, 0.0)[origins], matrix), origins


def _unmerge(pairs: Pairs, groups: Ints, free: Bools, exits: Ints) -> Ints:
    """Each group's way out is taken by the state that owns it; the others walk there for free."""
    leaving = exits[exits >= 0]
    steps = structure.distances(pairs, free, np.isin(np.arange(len(groups)), pairs.owners[leaving]))
    choice = structure.homing(pairs, free, steps)
    choice[pairs.owners[leaving]] = leaving
    return choice


def _can_end(pairs: Pairs, usable: Bools) -> Bools:
    return np.bincount(pairs.owners[usable & (pairs.leaks > 0)], minlength=pairs.n_states) > 0


def _endless(pairs: Pairs, choice: Ints) -> Bools:
    taken = np.zeros(len(pairs.rewards), np.bool_)
    taken[choice] = True
    return structure.distances(pairs, taken, _can_end(pairs, taken)) < 0


def _warm_start(pairs: Pairs, choice: Ints) -> Ints:
    """Sweeps find a nearly optimal policy for less than one exact evaluation costs."""
    values = discounted.follow(pairs, 1.0, choice)
    with np.errstate(all="ignore"):
        values = discounted.sweep_outward(pairs, 1.0, values, values.copy(), 0.0, 200)[0]
    better = pairs.backup(1.0, values)[1] if np.isfinite(values).all() else choice
    return np.where(_endless(pairs, better), choice, better)


def _iterate(pairs: Pairs, choice: Ints, budget: int) -> tuple[Floats, Ints, float, int]:
    values = discounted.follow(pairs, 1.0, choice)
    for done in range(1, budget + 1):
        better, noise = discounted.improve(pairs, 1.0, values, choice)
        if done == budget or np.array_equal(better, choice):
            break
        if (endless := _endless(pairs, better)).any():
            raise _EndlessError(int(endless.argmax()))
        values = discounted.follow(pairs, 1.0, better, values)
        choice = better
    return values, choice, noise, done


def _bound(pairs: Pairs, values: Floats, choice: Ints, noise: float) -> float:
    """Pay a little less, and a little more, for each step. The two solutions are checked to enclose the optimum."""
    for margin in 4 * noise, 400 * noise:
        lower = discounted.follow(pairs.paying(pairs.rewards - margin), 1.0, choice, values)
        try:
            upper = _iterate(pairs.paying(pairs.rewards + margin), choice, 50)[0]
        except _EndlessError:  # Some loop's gains and losses cancel exactly.
            break
        slack = pairs.rounding(max(np.abs(upper).max(), np.abs(lower).max()))
        earned = (pairs.rewards + pairs.expect(lower))[choice] - lower
        if pairs.backup(1.0, upper)[3] <= -slack and earned.min() >= slack:
            return float(max((upper - values).max(), (values - lower).max()))
    return np.inf
