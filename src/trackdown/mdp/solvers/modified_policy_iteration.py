"""Modified policy iteration, with action elimination. `solve` starts with it whenever there is a discount.

Each round improves the policy by one Bellman backup, and then evaluates it in part, by a few sweeps of its own:

    policy = greedy(V)
    V = (T_policy)^m T V

Here m is not fixed: the sweeps go on until their change is small beside that of the backup. A *pair* is a state with
one of its actions, and a policy is held as its `choice` of a pair for each state.

It stops when the span of T V - V, its largest entry less its least, is small. That span shrinks as fast as the
policy's chain mixes, which is often far faster than the discount alone would make it. Where it is not, the kernel
gives up, and `gauss_seidel` takes over. `discounted.automatic` calls both, and turns the last T V - V into the bound.

A backup leaves out the actions that cannot be best. Between two backups, one action gains on another at most the
discount times the span of the change in V. A `clock` adds that up, so an action that lags by d is not due before the
clock has moved on by d.

Sources: Puterman and Shin, "Modified policy iteration algorithms for discounted Markov decision problems" (1978);
Puterman, "Markov Decision Processes" (1994), sections 6.5 to 6.7.
"""

from typing import NamedTuple

import numpy as np

from trackdown.core.arrays import Array, Floats, Ints
from trackdown.core.jit import kernel, part
from trackdown.core.jit.loops import larger, smaller
from trackdown.mdp.model.backups import Rows, dense_mean, mean_after, signed, sparse_mean, sweep_steps, unsigned
from trackdown.mdp.solvers.policy_rows import Limits, PolicyRows, adopt, copy, room_for_policy

_MOST_SWEEPS = 100
# A chain mixes slowly if a sweep leaves more than this share of the span.
_SLOW_MIXING = 0.8


class Iterate(NamedTuple):
    """V, T V, and the pairs that are greedy for V."""

    values: Floats
    backed_up: Floats
    choice: Ints


class _Elimination(NamedTuple):
    """The time on the clock at which each pair is `due`; and space to list the due pairs, with each state's end."""

    due: Floats
    listed: Array
    ends: Ints


# A whole run is usually as much work as a few dozen sweeps.
@kernel(allocates=True, fixed_types=True, work=lambda rows, *_: 50 * sweep_steps(rows))
def modified_policy_iteration(
    rows: Rows, discount: float, can_end: bool, limits: Limits, iterate: Iterate
) -> tuple[float, float, int]:
    """Fill in `iterate`, starting from V = 0. Returns the least and the greatest of T V - V, and the rounds taken."""
    values, backed_up, choice = iterate
    n, n_pairs = len(values), len(rows.rewards)
    values.fill(0.0)
    choice.fill(-1)
    policy = room_for_policy(rows)
    elimination = _Elimination(np.zeros(n_pairs), np.empty(n_pairs + 1, np.uint32), np.empty(n, np.intp))
    evaluated, spare = np.empty(n), np.empty(n)
    clock = 0.0
    done = 0
    while True:
        # Improve the policy.
        switches = _backup_due_pairs(rows, discount, iterate, elimination, clock)
        low, high = _range_of_change(backed_up, values, can_end)
        done += 1
        if high - low <= limits.target or done == limits.rounds or limits.stop[0]:
            return low, high, done

        # Evaluate it in part. While many states still switch, it is not worth evaluating closely.
        adopt(rows, choice, policy)
        span = high - low
        enough = max(limits.target / 4, span * min(0.05, (switches / n) ** 2))
        copy(backed_up, evaluated)
        for sweep in range(_MOST_SWEEPS):
            _policy_backup(rows, policy, discount, evaluated, spare)
            least, most = _range_of_change(spare, evaluated, can_end)
            evaluated, spare = spare, evaluated
            if most - least <= enough:
                break
            if sweep > 0 and most - least > _SLOW_MIXING * span:
                return low, high, done  # Give up: `iterate` still holds the last backup.
            span = most - least

        least, most = _range_of_change(evaluated, values, can_end)
        clock = _advanced(clock, discount, least, most)
        copy(evaluated, values)


@part(inline=False)
def _policy_backup(rows: Rows, policy: PolicyRows, discount: float, values: Floats, new: Floats) -> None:
    """Set `new` to T_policy `values`."""
    for state in range(len(values)):
        if rows.dense:
            ahead = dense_mean(rows.transitions, policy.pairs[state], values)
        else:
            ahead = sparse_mean(policy.transitions, state, values)
        new[state] = policy.rewards[state] + discount * ahead


@part(inline=False)
def _range_of_change(new: Floats, old: Floats, can_end: bool) -> tuple[float, float]:
    """The least and the greatest of `new - old`. The end of the process counts as a state that does not change."""
    low = high = 0.0 if can_end else new[0] - old[0]
    for state in range(len(new)):
        change = new[state] - old[state]
        low, high = smaller(change, low), larger(change, high)
    return low, high


@part
def _advanced(clock: float, discount: float, least: float, most: float) -> float:
    """The clock after the values have changed by `least` to `most`. Rounding must never leave it behind."""
    rounding = 1e-15 * max(abs(least), abs(most)) + 1e-300
    clock += discount * (most - least) * (1 + 1e-9) + rounding
    return clock * (1 + 1e-15)  # A lag that was added to it may have been rounded up.


@part(inline=False)
def _backup_due_pairs(rows: Rows, discount: float, iterate: Iterate, elimination: _Elimination, clock: float) -> int:
    """Work out T V and the greedy pairs, and when each pair is due again. Returns how many states switched."""
    due, listed, ends = elimination
    count = _list_due_pairs(rows, elimination, clock)

    # Until the last loop, a listed pair's place in `due` holds its action value.
    all_zero = clock == 0  # The first round, in which V is 0.
    for k in range(count):
        pair = listed[k]
        ahead = 0.0 if all_zero else discount * mean_after(rows, signed(pair), iterate.values)
        due[pair] = rows.rewards[pair] + ahead

    switches = begin = 0
    for state in range(len(ends)):
        best, chosen = -np.inf, 0
        for k in range(begin, ends[state]):
            pair = listed[unsigned(k)]
            chosen = max(chosen, pair * (due[pair] > best))  # Pairs only go up, so this is `if` without a branch.
            best = larger(due[pair], best)
        for k in range(begin, ends[state]):
            pair = listed[unsigned(k)]
            due[pair] = clock + (best - due[pair])
        switches += chosen != iterate.choice[state]
        iterate.backed_up[state] = best
        iterate.choice[state] = chosen
        begin = ends[state]
    return switches


@part
def _list_due_pairs(rows: Rows, elimination: _Elimination, clock: float) -> int:
    """Listing them first keeps unpredictable branches out of the loop that waits for memory. Returns their number."""
    due, listed, ends = elimination
    waiting = 0
    for pair in range(len(due)):
        waiting += due[pair] > clock
    # Skipping short rows here and there defeats the prefetcher, and pays only when most can be skipped.
    limit = clock if rows.dense or 2 * waiting > len(due) else np.inf
    count = 0
    for state in range(len(ends)):
        for pair in range(rows.firsts[state], rows.firsts[state + 1]):
            listed[unsigned(count)] = pair
            count += due[unsigned(pair)] <= limit
        ends[state] = count
    return count
