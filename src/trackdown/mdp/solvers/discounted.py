"""Discounted problems: value iteration, policy iteration, and the default that combines faster methods.

    value iteration:   V = T V, again and again
    policy iteration:  solve V = T_policy V, and make the policy greedy for V, until it stays the same

Each ends with one simultaneous sweep, which gives the bound. With c = discount / (1 - discount), in every state

    T V + c min(T V - V)  <=  V*  <=  T V + c max(T V - V)

Source: MacQueen, "A modified dynamic programming method for Markovian decision problems" (1966).
"""

from math import isfinite

import numpy as np

from trackdown.core.arrays import Floats, Ints
from trackdown.core.running.interrupts import stop_flag, stoppable
from trackdown.mdp.model.backups import largest_size
from trackdown.mdp.model.pairs import EPSILON, Pairs
from trackdown.mdp.solvers import howard
from trackdown.mdp.solvers.answer import Answer
from trackdown.mdp.solvers.gauss_seidel import gauss_seidel, there_and_back
from trackdown.mdp.solvers.modified_policy_iteration import Iterate, modified_policy_iteration
from trackdown.mdp.solvers.policy_rows import Limits
from trackdown.mdp.solvers.topological import solver as topological

_MIXING_ROUNDS = 30
_MOST_IN_ONE = 0.75
_LEAST_PATIENCE = 100
_REFINEMENTS = 30  # Each gains about a dozen digits, and floats span 300.


def bracket(pairs: Pairs, discount: float, new: Floats, choice: Ints, low: float, high: float, done: int) -> Answer:
    """MacQueen's bounds: the optimum lies beyond a sweep by discount / (1 - discount) times its range of change."""
    reach = discount / (1 - discount)
    change = max(high, -low)
    size = largest_size(new) + change
    if not isfinite(size + reach * change):
        raise howard.overflow()
    rounding = (pairs.rounding(size) + pairs.doubt(size)) / (1 - discount)
    # The discount's own rounding counts once more in `reach`.
    rounding += EPSILON * (4 + reach) * reach * change
    if pairs.can_end:  # The sweep itself is in the bracket, and keeps terminal values exact.
        return Answer(new, choice, float(reach * change + rounding), done)
    return Answer(new + reach * (low / 2 + high / 2), choice, float(reach * (high - low) / 2 + rounding), done)


def automatic(pairs: Pairs, discount: float, tolerance: float, budget: int) -> Answer:
    """Modified policy iteration while the chain mixes quickly, and then by components or by Gauss-Seidel.

    If that stalls too, as on a long random walk with a discount near 1, policy iteration finishes.
    """
    n = pairs.n_states
    values, backed_up, choice = iterate = Iterate(np.empty(n), np.empty(n), np.empty(n, np.intp))
    target = 0.9 * float(tolerance) * (1 - discount)
    rounds = int(min(budget, _MIXING_ROUNDS))

    def run() -> tuple[float, float, int]:
        limits = Limits(target, rounds, stop_flag())
        return modified_policy_iteration(pairs.rows, discount, pairs.can_end, limits, iterate)

    low, high, done = stoppable(run, brief=pairs.quick_to_sweep)
    if high - low <= target or done == budget:
        return bracket(pairs, discount, backed_up, choice, low, high, done)

    # A component that holds most states may be a grid, on which the attempt would be wasted.
    parts = topological.components(pairs)
    if np.diff(parts.starts).max() <= _MOST_IN_ONE * n and (
        found := topological.solve(pairs, parts, discount, budget - done)
    ):
        return bracket(pairs, discount, *pairs.backup(discount, found.values), done + found.iterations)

    # From below, a sweep in the right order carries good news all the way at once.
    best_rewards = pairs.rewards[pairs.best(pairs.rewards)]
    worst = min(float(best_rewards[best_rewards.argmin()]), 0.0 if pairs.can_end else np.inf)
    values.fill(max(worst / (1 - discount), -1e308))
    # The factors of a grid cost about as much as a round for each state along its side.
    patience = max(_LEAST_PATIENCE, n**0.5)
    values, more = gauss_seidel(pairs, discount, values, backed_up, target / 2, budget - done, patience)
    values, choice, low, high = pairs.backup(discount, values)
    answer = bracket(pairs, discount, values, choice, low, high, done + more)
    if answer.bound <= tolerance or _only_rounding(pairs, values, low, high):
        return answer
    return _by_exact_evaluations(pairs, discount, answer, tolerance, budget)


def _by_exact_evaluations(pairs: Pairs, discount: float, answer: Answer, tolerance: float, budget: int) -> Answer:
    """Policy iteration with sweeps between the evaluations. Without them, a corridor changes one action at a time."""
    seen = set[int]()
    latest = answer
    while latest.iterations < budget and (key := hash(latest.choice.tobytes())) not in seen:
        seen.add(key)
        values = howard.representable(follow(pairs, discount, latest.choice))
        there_and_back(pairs, discount, values)
        values, choice, low, high = pairs.backup(discount, values)
        latest = bracket(pairs, discount, values, choice, low, high, latest.iterations + 1)
        answer = min(answer, latest, key=lambda each: each.bound)
        if answer.bound <= tolerance or _only_rounding(pairs, values, low, high):
            break
    return answer._replace(iterations=latest.iterations)


def _only_rounding(pairs: Pairs, values: Floats, low: float, high: float) -> bool:
    """Whether rounding can explain a sweep's changes, which go from `low` to `high`."""
    return max(high, -low) <= 4 * pairs.rounding(largest_size(values))


def value_iteration(pairs: Pairs, discount: float, values: Floats, tolerance: float, budget: int) -> Answer:
    """Simultaneous sweeps until the bound is within `tolerance`, or rounding stops them."""
    for done in range(1, budget + 1):
        values, choice, low, high = pairs.backup(discount, values)
        answer = bracket(pairs, discount, values, choice, low, high, done)
        if answer.bound <= tolerance or max(high, -low) <= pairs.rounding(largest_size(values)):
            break
    return answer


def follow(pairs: Pairs, discount: float, choice: Ints) -> Floats:
    """The values of always taking the pairs in `choice`."""
    with np.errstate(all="ignore"):
        return stoppable(
            lambda: howard.system(pairs, discount, choice).totals(pairs.rewards[choice]), brief=pairs.quick_to_factorise
        )


def policy_iteration(pairs: Pairs, discount: float, choice: Ints, budget: int) -> Answer:
    """Howard's method. It switches only where the gain is beyond the noise in the values, so that ties cannot cycle."""
    seen = set[int]()
    while len(seen) < budget and (key := hash(choice.tobytes())) not in seen:
        seen.add(key)
        # Evaluate the policy exactly.
        values = howard.representable(follow(pairs, discount, choice))
        # Improve it wherever the best pair is worth more than its own.
        new, best, low, high = pairs.backup(discount, values)
        own = pairs.rewards[choice] + discount * pairs.expect(values)[choice]
        noise = 2 * float(np.abs(own - values).max() + pairs.rounding(largest_size(values)))
        kept = new <= own + noise
        choice = np.where(kept, choice, best)
    # The bracket is to hold what the policy earns, too.
    low = min(low, float((own - values)[kept].min(initial=np.inf)))
    answer = bracket(pairs, discount, new, choice, low, high, len(seen))
    return answer._replace(bound=answer.bound + float((new - own)[kept].max(initial=0)))


def refine(pairs: Pairs, discount: float, answer: Answer, tolerance: float, budget: int) -> Answer:
    """Go on where the rounding of the largest values stopped a method, so that small ones get their digits too.

    The values' error is itself the value of a model: the one that pays the advantages. Its numbers are far smaller.
    """
    values, done = answer.values, answer.iterations
    for left in reversed(range(_REFINEMENTS)):
        drift, noise = pairs.drift(discount, values)
        advantages = pairs.rewards + drift
        noise += pairs.reward_noise
        choice = pairs.best(advantages)
        residuals, sizes = advantages[choice], np.abs(values)
        exact = np.abs(residuals) <= 2 * noise[choice] + EPSILON * (sizes + pairs.expect(sizes)[choice])
        negligible = np.abs(residuals) <= tolerance * (1 - discount) / 2
        if (exact | negligible).all() or done >= budget or not left:
            break
        shaped = pairs.paying(advantages - (residuals * exact)[pairs.owners])
        correction = automatic(shaped, discount, tolerance / 4, budget - done)
        values = howard.representable(values + correction.values)
        done += correction.iterations
    # The last term is for the discount's own rounding.
    worst = max(np.nanmax(advantages + noise), (noise[choice] - residuals).max()) + EPSILON / 2 * sizes.max()
    return Answer(values, choice, float(worst / (1 - discount)), done)
