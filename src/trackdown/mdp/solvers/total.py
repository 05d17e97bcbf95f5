"""Total reward: undiscounted problems, where the rewards simply add up. They are stochastic shortest path problems.

    V(s) = max over a of  r(s, a) + sum over s' of p(s' | s, a) V(s')

Most models can be solved as they are, by `topological`. If that fails, states that can pass each other round for free
are merged into one that may also stop, for 0. After that, never ending is no option with a finite value. The last
resort is policy iteration in twice the precision, which keeps to proper policies: those that are sure to end.

Source: Bertsekas and Tsitsiklis, "An analysis of stochastic shortest path problems" (1991).
"""

from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from scipy import sparse

from trackdown.core.arrays import Bools, Floats, Ints
from trackdown.core.errors import InputError, UnboundedError
from trackdown.core.numerics import linear
from trackdown.mdp.model import structure
from trackdown.mdp.model.pairs import EPSILON, Pairs
from trackdown.mdp.solvers import discounted, howard
from trackdown.mdp.solvers.answer import Answer
from trackdown.mdp.solvers.gauss_seidel import gauss_seidel
from trackdown.mdp.solvers.howard import Evaluation
from trackdown.mdp.solvers.tolerance import Tolerance
from trackdown.mdp.solvers.topological import solver as topological

# Up to so many states, exact evaluations take little time.
QUICK_STATES = 2000
# Values that differ by such a share of the largest are taken for a plateau. A larger share is surer, and less tight.
_FLAT = 1e-13, 1e-10


class _EndlessError(Exception):
    """A policy that is better than every ending one never ends from this state."""


class Optimum(NamedTuple):
    """The best policy that ends, its evaluation, a bound on the values' error, and the iterations."""

    choice: Ints
    evaluation: Evaluation
    bound: float
    iterations: int


def solve(
    pairs: Pairs, tolerance: Tolerance, budget: int, describe: Callable[[int], str], *, may_rest: bool = True
) -> Answer:
    """The best total reward. `describe` names a state in the error if that is not finite.

    Unless the process `may_rest`, it must end, and circling for free is no option.
    """
    found = _by_components(pairs, budget, may_rest)
    if found and suffices(found, tolerance):
        return found
    groups, free = structure.end_components(pairs, pairs.rewards == 0)
    merged, origins = merge(pairs, groups, free, np.zeros(pairs.n_states) if may_rest else None)
    if found is None and merged.n_states < pairs.n_states:
        best = _by_components(merged, budget, may_rest)
        found = best and _unmerged(best, pairs, groups, free, origins)
    if found and suffices(found, tolerance):
        return found
    best = _by_policy_iteration(merged, groups, tolerance.aim, budget, describe)
    return found if found and found.bound <= best.bound else _unmerged(best, pairs, groups, free, origins)


def suffices(answer: Answer, tolerance: Tolerance) -> bool:
    """Whether to do without policy iteration, whose bound can have more digits but takes far longer."""
    if answer.bound <= tolerance.aim:
        return True
    return len(answer.values) > QUICK_STATES and answer.bound <= tolerance.allowed(answer.values) / 1000


def policy_iteration(pairs: Pairs, tolerance: float, budget: int, describe: Callable[[int], str]) -> Answer:
    """As `solve`, by Howard's method alone."""
    groups, free = structure.end_components(pairs, pairs.rewards == 0)
    merged, origins = merge(pairs, groups, free, np.zeros(pairs.n_states))
    return _unmerged(_by_policy_iteration(merged, groups, tolerance, budget, describe), pairs, groups, free, origins)


def _by_components(pairs: Pairs, budget: int, may_rest: bool) -> Answer | None:
    return topological.solve(pairs, topological.components(pairs), 1.0, budget, rest=0.0 if may_rest else -np.inf)


def _by_policy_iteration(
    merged: Pairs, groups: Ints, tolerance: float, budget: int, describe: Callable[[int], str]
) -> Answer:
    best = optimise(merged, tolerance, budget, lambda group: describe(int(np.argmax(groups == group))))
    return Answer(best.evaluation.values, best.choice, best.bound, best.iterations)


def _unmerged(best: Answer, pairs: Pairs, groups: Ints, free: Bools, origins: Ints) -> Answer:
    choice = unmerge(pairs, groups, free, origins[best.choice])
    errors = None if best.errors is None else best.errors[groups]
    return best._replace(values=best.values[groups], choice=choice, errors=errors)


def merge(pairs: Pairs, groups: Ints, free: Bools, rests: Floats | None) -> tuple[Pairs, Ints]:
    """One state for each group, and the origin of each new pair: an old one, or -1 for stopping with `rests[group]`."""
    resting = np.unique(groups[pairs.owners[free]] if rests is not None else groups[:0])
    count = int(groups.max()) + 1
    owners = np.concatenate([groups[pairs.owners[~free]], resting])
    order = np.argsort(owners, kind="stable")
    origins = np.concatenate([np.flatnonzero(~free), np.full(len(resting), -1)])[order]
    joiner = sparse.csr_array((np.ones(len(groups)), (np.arange(len(groups)), groups)))
    matrix = sparse.vstack([pairs.entries @ joiner, sparse.csr_array((1, count))], format="csr")[origins]
    firsts = np.concatenate([[0], np.cumsum(np.bincount(owners, minlength=count))])
    rewards = np.where(origins < 0, 0.0 if rests is None else rests[owners[order]], pairs.rewards[origins])
    doubts = None if pairs.doubts is None else np.append(pairs.doubts, 0.0)[origins]
    additions = pairs.terms if count < pairs.n_states else pairs.merged
    return Pairs.of(firsts, rewards, matrix, np.append(pairs.leaks, 1.0)[origins], doubts, additions), origins


def unmerge(pairs: Pairs, groups: Ints, free: Bools, exits: Ints) -> Ints:
    """Each group's way out is taken by the state that owns it; the others walk there for free."""
    leaving = exits[exits >= 0]
    steps = structure.distances(pairs, free, np.isin(np.arange(len(groups)), pairs.owners[leaving]))
    choice = structure.homing(pairs, free, steps)
    choice[pairs.owners[leaving]] = leaving
    return choice


def optimise(pairs: Pairs, tolerance: float, budget: int, describe: Callable[[int], str]) -> Optimum:
    """Solve a model that `merge` has made."""
    with np.errstate(all="ignore"):
        try:
            choice, evaluation, done = _iterate(pairs, _first_policy(pairs, budget, describe), tolerance, budget)
        except _EndlessError as endless:
            state = describe(endless.args[0])
            raise UnboundedError(
                f"the value of {state} is unbounded: it can reach a loop that gains for ever"
            ) from None
        return _bounded(pairs, choice, evaluation, done, tolerance, budget)


def _first_policy(pairs: Pairs, budget: int, describe: Callable[[int], str] = str) -> Ints:
    """A policy that ends."""
    everything = np.ones(len(pairs.rewards), np.bool_)
    steps = structure.steps_to_end(pairs, everything)
    if steps.min() < 0:
        state = describe(int(steps.argmin()))
        raise UnboundedError(f"the value of {state} is unbounded: it can never end, or stop collecting rewards")
    choice = np.where(steps == 0, pairs.best(pairs.leaks), structure.homing(pairs, everything, steps))
    if pairs.n_states > QUICK_STATES and len(everything) > pairs.n_states:
        return _warm_start(pairs, choice, budget)
    return choice


def _warm_start(pairs: Pairs, choice: Ints, budget: int) -> Ints:
    """Components, or else sweeps, find a nearly optimal policy for less than one exact evaluation costs."""
    if found := topological.solve(pairs, topological.components(pairs), 1.0, budget, rest=-np.inf, certify=False):
        better = found.choice
    else:
        values = discounted.follow(pairs, 1.0, choice)
        values = gauss_seidel(pairs, 1.0, values, values.copy(), 0.0, 200)[0]
        better = pairs.backup(1.0, values)[1] if np.isfinite(values).all() else choice
    endless = structure.steps_to_end(pairs, structure.marked(pairs, better)) < 0
    return np.where(endless, choice, better)


def _iterate(
    pairs: Pairs, choice: Ints, tolerance: float, budget: int, slack: Floats | float = 0.0
) -> tuple[Ints, Evaluation, int]:
    progress = howard.Progress(tolerance)
    for done in range(1, budget + 1):
        evaluation = howard.evaluate(pairs, 1.0, choice)
        better = _still_ending(pairs, choice, howard.improve(pairs, choice, evaluation, slack), evaluation)
        if done == budget or progress.ends(choice, evaluation.values, better):
            break
        choice = better
    return choice, evaluation, done


def _still_ending(pairs: Pairs, choice: Ints, better: Ints, evaluation: Evaluation) -> Ints:
    """`better`, without the switches that close a loop. A loop that gains beyond doubt is an error."""
    while (better != choice).any() and (loops := closed_loops(pairs, better)).max() >= 0:
        inside = loops >= 0
        shares = linear.class_distributions(pairs.matrix[better], loops)[0]
        gains = np.bincount(loops[inside], (shares * (evaluation.advantages - evaluation.noise)[better])[inside])
        if gains.max() > 0:
            raise _EndlessError(int(np.argmax(loops == gains.argmax())))
        better = np.where(inside, choice, better)
    return better


def closed_loops(pairs: Pairs, choice: Ints) -> Ints:
    """Number the sets of states in which a policy stays for ever, from 0; the other states get -1."""
    classes = linear.recurrent_classes(pairs.matrix[choice])
    inside = (classes >= 0) & ~np.isin(classes, classes[pairs.leaks[choice] > 0])
    loops = np.full(len(choice), -1)
    loops[inside] = np.unique(classes[inside], return_inverse=True)[1]
    return loops


def _bounded(pairs: Pairs, choice: Ints, evaluation: Evaluation, done: int, tolerance: float, budget: int) -> Optimum:
    """The values' error is itself the value of a model: the one that pays the advantages.

    That says little on a plateau, where actions tie and a policy can linger for 1e30 steps, each with its rounding.
    Then a policy that hurries gives the lower limit, and a model without plateaus the upper one.
    """
    size = float(np.abs(evaluation.values).max())
    above, below = _above(pairs, choice, evaluation, tolerance), _below(pairs, choice, evaluation)
    best = Optimum(choice, evaluation, max(above, below) + EPSILON * size, done)
    if best.bound <= tolerance + _FLAT[-1] * size or done >= budget:
        return best
    highest = evaluation.values + above
    for share in _FLAT:
        with suppress(_EndlessError, UnboundedError, InputError):
            if not above <= tolerance / 2:
                highest = np.fmin(highest, _without_plateaus(pairs, evaluation.values, share * size, tolerance, budget))
            if not below <= tolerance / 2:
                hurried = pairs.paying(pairs.rewards - share * size / 100)
                quick = _iterate(hurried, _first_policy(hurried, budget), tolerance, budget)[0]
                choice, evaluation, below = quick, howard.evaluate(pairs, 1.0, quick), np.inf
                below = _below(pairs, choice, evaluation)
        above = float((highest - evaluation.values).max())
        if (bound := max(above, below) + 4 * EPSILON * size) < best.bound:
            best = Optimum(choice, evaluation, bound, done)
        if best.bound <= tolerance + _FLAT[-1] * size:
            break
    return best


def _without_plateaus(pairs: Pairs, values: Floats, gap: float, tolerance: float, budget: int) -> Floats:
    """Upper limits on the optimum. States with nearly equal `values` are merged, and a free move can only help."""
    order = np.argsort(values)
    levels = np.empty(len(values), np.intp)
    levels[order] = np.concatenate([[0], np.cumsum(np.diff(values[order]) > gap)])
    flat = merge(pairs, levels, np.zeros(len(pairs.rewards), np.bool_), None)[0]
    groups, free = structure.end_components(flat, flat.rewards == 0)
    flat = merge(flat, groups, free, None)[0]
    choice, evaluation, _ = _iterate(flat, _first_policy(flat, budget), tolerance, budget)
    return np.asarray(evaluation.values[groups[levels]] + _above(flat, choice, evaluation, tolerance))


def _below(pairs: Pairs, choice: Ints, evaluation: Evaluation) -> float:
    """How much less than its values the policy can earn: the total of its advantages with their noise taken off."""
    _, advantages, noise, _ = evaluation
    return _ceiling(pairs.only(choice).paying((noise - advantages)[choice]), np.arange(len(choice)), noise[choice] / 4)


def _above(pairs: Pairs, choice: Ints, evaluation: Evaluation, tolerance: float) -> float:
    """How much more than the values any policy can earn: the best total of the advantages with their noise added."""
    _, advantages, noise, _ = evaluation
    gains, losses = advantages + noise, (noise - advantages)[choice]
    # One margin for all pairs settles near-ties at once. Each pair's own is tighter where scales differ.
    above = _ceiling(pairs.paying(gains), choice, np.full(len(gains), max(gains.max(), losses.max())))
    return above if above <= tolerance / 2 else min(above, _ceiling(pairs.paying(gains), choice, noise / 4))


def _ceiling(pairs: Pairs, choice: Ints, margins: Floats) -> float:
    """More than any policy earns. Paying `margins` on top gives values that no pair can raise, which is checked."""
    for _ in range(4):
        try:
            choice, evaluation, _ = _iterate(pairs.paying(pairs.rewards + margins), choice, 0.0, 50, margins / 2)
        except (_EndlessError, UnboundedError):  # Some loop's gains and losses cancel.
            break
        excess = evaluation.advantages + evaluation.noise
        if (excess <= margins).all():
            return float(np.abs(evaluation.values).max())
        margins = np.fmax(margins, 4 * np.maximum(excess, evaluation.ties))
    return np.inf
