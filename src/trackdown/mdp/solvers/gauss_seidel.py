"""Gauss-Seidel value iteration, for chains that mix slowly, such as grids.

A sweep updates the states in turn and in place, so that each sees the new values of those before it:

    V(s) = max over a of  r(s, a) + discount * sum over s' of p(s' | s, a) V(s')

States go in order of their distance from the best places to end up, so one sweep carries value all the way. Where
sweeps gain little, the greedy policy is evaluated between them, as in modified policy iteration: by sweeps of its
own, and by BiCGSTAB if those are slow too. The result needs no guarantee, since the caller bounds its error.

Sources: Puterman, "Markov Decision Processes" (1994), section 6.3.3; van der Vorst, "Bi-CGSTAB" (1992).
"""

import numpy as np

from trackdown.core.arrays import Floats, Ints
from trackdown.core.jit import kernel, part
from trackdown.core.jit.loops import dot
from trackdown.core.running.interrupts import stop_flag, stoppable
from trackdown.mdp.model.backups import Rows, sparse_mean, sweep, sweep_steps
from trackdown.mdp.model.pairs import Pairs
from trackdown.mdp.solvers.ordering import outward_order, rearranged
from trackdown.mdp.solvers.policy_rows import Limits, PolicyRows, adopt, copy, room_for_policy

_ROUNDS_A_CALL = 20
_MOST_STALLS = 5
_POLICY_SWEEPS = 16
_BICGSTAB_STEPS = 12
_BICGSTAB_SHRINKAGE = 0.03
_BICGSTAB_VECTORS = 7


def gauss_seidel(
    pairs: Pairs, discount: float, values: Floats, hints: Floats, target: float, budget: int, patience: float = np.inf
) -> tuple[Floats, int]:
    """Improve `values` in place, until a sweep changes none by more than `target`. Returns them, and the rounds.

    `hints` are rough values, which tell the good places to end up from the bad ones. It gives up after
    `patience` rounds that gain no digit.
    """
    order = outward_order(pairs.sparse_rows, hints)
    rows = rearranged(pairs.sparse_rows, discount, order)
    ordered = values[order]
    choice = np.empty(len(order), np.intp)
    done = stalls = last_digit = 0
    least_change = next_digit = np.inf

    def some_rounds() -> tuple[float, int]:
        limits = Limits(float(target), int(min(_ROUNDS_A_CALL, budget - done)), stop_flag())
        # Without BiCGSTAB the method is slower, and certain to converge.
        return _rounds(rows, limits, stalls < _MOST_STALLS, ordered, choice)

    while done < budget:
        change, rounds = stoppable(some_rounds, brief=pairs.quick_to_sweep)
        done += rounds
        if change <= target or not change > pairs.rounding(np.abs(ordered).max()):
            break
        if change <= next_digit:
            last_digit, next_digit = done, change / 10
        elif done - last_digit >= patience:
            break
        if change >= least_change:
            stalls += 1
        least_change = min(least_change, change)
    values[order] = ordered
    return values, done


def there_and_back(pairs: Pairs, discount: float, values: Floats) -> None:
    """Improve `values` by one sweep outward and one inward, which carry value along a corridor either way."""
    outward = outward_order(pairs.sparse_rows, values)
    for order in outward, outward[::-1].copy():
        rows, ordered = rearranged(pairs.sparse_rows, discount, order), values[order]
        _rounds(rows, Limits(np.inf, 1, stop_flag()), False, ordered, np.empty(len(order), np.intp))
        values[order] = ordered


@kernel(allocates=True, fixed_types=True, work=lambda rows, limits, *_: 5 * limits.rounds * sweep_steps(rows))
def _rounds(rows: Rows, limits: Limits, accelerate: bool, values: Floats, choice: Ints) -> tuple[float, int]:
    """The rows are `rearranged`, with the discount in them. Returns the last sweep's change, and the rounds taken."""
    policy = room_for_policy(rows)
    vectors = np.empty((_BICGSTAB_VECTORS, len(values)))
    change = np.inf
    for done in range(1, limits.rounds + 1):
        previous = change
        low, high = sweep(rows, 1.0, values, values, choice)
        change = max(-low, high)
        if change <= limits.target or limits.stop[0]:
            return change, done
        if change < 0.5 * previous:
            continue

        adopt(rows, choice, policy)
        first = last = _policy_sweep(policy, values)
        for _ in range(_POLICY_SWEEPS):
            last = _policy_sweep(policy, values)
            if last < 0.01 * first:
                break
        if accelerate and last > 0.5 * first:
            _bicgstab(policy, values, vectors)
    return change, limits.rounds


@part(inline=False)
def _policy_sweep(policy: PolicyRows, values: Floats) -> float:
    """One Gauss-Seidel sweep of a policy. Returns the total change."""
    change = 0.0
    for state in range(len(values)):
        value = policy.rewards[state] + sparse_mean(policy.transitions, state, values)
        change += abs(value - values[state])
        values[state] = value
    return change


@part(inline=False)
def _multiply(policy: PolicyRows, vector: Floats, swept: Floats, product: Floats) -> None:
    """The policy's linear system, preconditioned by Gauss-Seidel: `vector` less its sweep without rewards."""
    copy(vector, swept)
    for state in range(len(vector)):
        swept[state] = sparse_mean(policy.transitions, state, swept)
        product[state] = vector[state] - swept[state]


@part(inline=False)
def _bicgstab(policy: PolicyRows, values: Floats, vectors: Floats) -> None:
    """Move `values` towards the policy's own, until the residual has shrunk enough."""
    residual, shadow, direction = vectors[0], vectors[1], vectors[2]
    of_direction, of_residual = vectors[3], vectors[4]
    swept, guess = vectors[5], vectors[6]
    copy(values, guess)
    copy(values, swept)
    _policy_sweep(policy, swept)
    for k in range(len(values)):
        residual[k] = shadow[k] = direction[k] = swept[k] - values[k]
    rho = first_size = size = dot(residual, residual)
    for _ in range(_BICGSTAB_STEPS):
        _multiply(policy, direction, swept, of_direction)
        overlap = dot(shadow, of_direction)
        if rho == 0 or overlap == 0:
            break
        alpha = rho / overlap
        for k in range(len(values)):
            residual[k] -= alpha * of_direction[k]
        _multiply(policy, residual, swept, of_residual)
        omega = dot(of_residual, residual) / (dot(of_residual, of_residual) + 1e-300)
        size = next_rho = 0.0
        for k in range(len(values)):
            guess[k] += alpha * direction[k] + omega * residual[k]
            residual[k] -= omega * of_residual[k]
            size += residual[k] * residual[k]
            next_rho += shadow[k] * residual[k]
        if omega == 0 or not size > _BICGSTAB_SHRINKAGE**2 * first_size:
            break
        beta = next_rho / rho * alpha / omega
        rho = next_rho
        for k in range(len(values)):
            direction[k] = residual[k] + beta * (direction[k] - omega * of_direction[k])
    if size < first_size:  # BiCGSTAB can break down, or diverge.
        copy(guess, values)
