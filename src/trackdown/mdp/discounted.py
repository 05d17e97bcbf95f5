"""Discounted problems: every method here ends with one simultaneous sweep, which gives the bound."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from trackdown.core import linear
from trackdown.core.arrays import Floats, Ints
from trackdown.mdp import _sweeps
from trackdown.mdp.pairs import EPSILON, Pairs

_MIXING_ROUNDS = 30
_ROUNDS_A_CALL = 20


class Answer(NamedTuple):
    """Values to maximise, the pair chosen in each state, a bound on the values' error, and the iterations."""

    values: Floats
    choice: Ints
    bound: float
    iterations: int


def bracket(pairs: Pairs, discount: float, new: Floats, choice: Ints, low: float, high: float, done: int) -> Answer:
    """MacQueen's bounds: the optimum lies beyond a sweep by discount / (1 - discount) times its range of change."""
    reach = discount / (1 - discount)
    size = float(np.abs(new).max()) + max(high, -low)
    rounding = pairs.rounding(size) / (1 - discount) + 4 * EPSILON * reach * max(high, -low)
    if pairs.leaky:  # The sweep itself is in the bracket, and keeps terminal values exact.
        return Answer(new, choice, float(reach * max(high, -low) + rounding), done)
    return Answer(new + reach * (low + high) / 2, choice, float(reach * (high - low) / 2 + rounding), done)


def automatic(pairs: Pairs, discount: float, tolerance: float, budget: int) -> Answer:
    """Modified policy iteration with action elimination while the chain mixes quickly, then `sweep_outward`."""
    values = np.zeros(pairs.n_states)
    new = np.empty(pairs.n_states)
    choice = np.full(pairs.n_states, -1)
    target = 0.9 * tolerance * (1 - discount)
    rounds = min(budget, _MIXING_ROUNDS)
    low, high, done = _sweeps.mix(pairs.rows, discount, pairs.leaky, target, rounds, values, new, choice)
    if high - low <= target or done == budget:
        return bracket(pairs, discount, new, choice, low, high, done)
    # From below, a sweep in the right order carries good news all the way at once.
    values.fill(min(float(pairs.rewards.min()), 0.0 if pairs.leaky else np.inf) / (1 - discount))
    values, more = sweep_outward(pairs, discount, values, new, target / 2, budget - done)
    return bracket(pairs, discount, *pairs.backup(discount, values), done + more)


def sweep_outward(
    pairs: Pairs, discount: float, values: Floats, hints: Floats, target: float, budget: int
) -> tuple[Floats, int]:
    """Gauss-Seidel sweeps outward from the best states by `hints`, with BiCGSTAB where they are slow."""
    order = _sweeps.outward_order(pairs.sparse_rows, hints)
    rows = _sweeps.rearranged(pairs.sparse_rows, discount, order)
    arranged = values[order]
    choice = np.empty(len(order), np.intp)
    done = 0
    least = np.inf
    stalls = 0
    while done < budget:
        # Without acceleration the method is slower, and certain to converge.
        change, rounds = _sweeps.settle(rows, target, min(_ROUNDS_A_CALL, budget - done), stalls < 5, arranged, choice)
        done += rounds
        if change <= target or change <= pairs.rounding(np.abs(arranged).max()):
            break
        least, stalls = min(least, change), stalls + (change >= least)
    values[order] = arranged
    return values, done


def value_iteration(pairs: Pairs, discount: float, values: Floats, tolerance: float, budget: int) -> Answer:
    """Simultaneous sweeps until the bound is within `tolerance`, or rounding stops them."""
    for done in range(1, budget + 1):
        values, choice, low, high = pairs.backup(discount, values)
        answer = bracket(pairs, discount, values, choice, low, high, done)
        if answer.bound <= tolerance or max(high, -low) <= pairs.rounding(np.abs(values).max()):
            break
    return answer


def follow(pairs: Pairs, discount: float, choice: Ints, guess: Floats | None = None) -> Floats:
    """The values of always taking the pairs in `choice`."""
    system = sparse.eye_array(pairs.n_states, format="csr") - discount * pairs.matrix[choice]
    return linear.solve(system, pairs.rewards[choice], guess=guess)


def improve(pairs: Pairs, discount: float, values: Floats, choice: Ints) -> tuple[Ints, float]:
    """Switch only where the gain is beyond the noise in `values`, so that ties cannot cycle. Returns that noise too."""
    scores = pairs.rewards + discount * pairs.expect(values)
    noise = 2 * float(np.abs(scores[choice] - values).max() + pairs.rounding(np.abs(values).max()))
    best = pairs.best(scores)
    return np.where(scores[best] > scores[choice] + noise, best, choice), noise


def policy_iteration(pairs: Pairs, discount: float, choice: Ints, budget: int) -> Answer:
    """Howard's method."""
    values, seen = None, set[int]()
    while len(seen) < budget and (key := hash(choice.tobytes())) not in seen:
        seen.add(key)
        values = follow(pairs, discount, choice, values)
        choice = improve(pairs, discount, values, choice)[0]
    assert values is not None
    new, _, low, high = pairs.backup(discount, values)
    return bracket(pairs, discount, new, choice, low, high, len(seen))
