"""Kernels for Bellman sweeps.

A model arrives as `Rows`: state s owns the pairs ``firsts[s]:firsts[s + 1]``, and each pair has a reward and a
row of chances. Sparse rows are CSR. Dense rows begin at ``starts[pair]``, and have no `columns`.
A row may sum to less than 1: the rest is the chance that the process ends.
Long kernels return early once `stop[0]` is set.
"""

from typing import TypeAlias

import numpy as np

from trackdown.core.arrays import Array, Bools, Floats, Ints
from trackdown.core.jit import kernel, part
from trackdown.core.jit.loops import dot, first_largest, larger, smaller

# firsts, rewards, starts, columns, chances, dense
Rows: TypeAlias = tuple[Ints, Floats, Array, Array, Floats, bool]

_PASSES = 16
_index = np.uint64


@part(in_order=True)
def _sparse_dot(starts: Array, columns: Array, chances: Floats, pair: int, values: Floats) -> float:
    entry, end, total = starts[_index(pair)], starts[_index(pair + 1)], 0.0
    while entry < end:
        total += chances[entry] * values[columns[entry]]
        entry += _index(1)
    return total


@part
def _dense_dot(chances: Floats, start: np.uint64, values: Floats) -> float:
    total = 0.0
    for state in range(len(values)):
        total += chances[start + _index(state)] * values[state]
    return total


@part
def _expect(rows: Rows, pair: int, values: Floats) -> float:
    _, _, starts, columns, chances, dense = rows
    return _dense_dot(chances, starts[pair], values) if dense else _sparse_dot(starts, columns, chances, pair, values)


@kernel
def expectations(rows: Rows, values: Floats, means: Floats) -> None:
    """The mean of `values` after each pair."""
    for pair in range(len(means)):
        means[pair] = _expect(rows, pair, values)


@kernel
def differences(rows: Rows, values: Floats, means: Floats, sizes: Floats) -> None:
    """For sparse rows, the mean of how far `values` lie above the pair's own state; and the mean distance."""
    firsts, _, starts, columns, chances, _ = rows
    for state in range(len(values)):
        for pair in range(firsts[state], firsts[state + 1]):
            mean = size = 0.0
            for entry in range(starts[pair], starts[pair + 1]):
                term = chances[entry] * (values[columns[entry]] - values[state])
                mean += term
                size += abs(term)
            means[pair], sizes[pair] = mean, size


@kernel
def least(rows: Rows, values: Floats, results: Floats) -> None:
    """The least of `values` after each pair of sparse rows."""
    starts, columns = rows[2], rows[3]
    for pair in range(len(results)):
        low = np.inf if starts[pair] < starts[pair + 1] else 0.0
        for entry in range(starts[pair], starts[pair + 1]):
            low = smaller(values[columns[entry]], low)
        results[pair] = low


@kernel
def choose(firsts: Ints, scores: Floats, choice: Ints) -> None:
    """Each state's first pair with the highest score."""
    for state in range(len(choice)):
        choice[state] = firsts[state] + first_largest(scores[firsts[state] :], firsts[state + 1] - firsts[state])


@part(inline=False)
def _backup(rows: Rows, discount: float, values: Floats, new: Floats, choice: Ints) -> tuple[float, float]:
    """One sweep; Gauss-Seidel if `new` is `values`. Returns the least and the greatest change."""
    firsts, rewards = rows[0], rows[1]
    low, high = np.inf, -np.inf
    for state in range(len(values)):
        best, chosen = -np.inf, 0
        for pair in range(firsts[state], firsts[state + 1]):
            value = rewards[_index(pair)] + discount * _expect(rows, pair, values)
            chosen, best = max(chosen, pair * (value > best)), larger(value, best)
        change = best - values[state]
        low, high = smaller(change, low), larger(change, high)
        new[state], choice[state] = best, chosen
    return low, high


backup = kernel(_backup)


@kernel(allocates=True)
def induct(rows: Rows, discount: float, actions: Array, values: Floats, policy: Array, sizes: Floats) -> None:
    """Backward induction from the last row of `values`. `sizes` gets the largest value that each step read or made."""
    choice = np.empty(values.shape[1], np.intp)
    for step in range(len(policy) - 1, -1, -1):
        _backup(rows, discount, values[step + 1], values[step], choice)
        size = 0.0
        for state in range(len(choice)):
            policy[step, state] = actions[_index(choice[state])]
            size = larger(larger(abs(values[step + 1, state]), abs(values[step, state])), size)
        sizes[step] = size


@part(inline=False)
def _lazy_backup(
    rows: Rows,
    discount: float,
    values: Floats,
    clock: float,
    due: Floats,
    listed: Array,
    ends: Ints,
    new: Floats,
    choice: Ints,
) -> int:
    """`backup` without the pairs that cannot have caught up. Returns how many choices changed.

    `clock` adds up how much any pair can have gained on another. A pair is `due` once that covers its lag.
    Clock 0 means that the values are all zero.
    """
    firsts, rewards, changed = rows[0], rows[1], 0
    # Listing the due pairs first keeps unpredictable branches out of the loop that waits for memory.
    count = 0
    waiting = 0
    for pair in range(len(due)):
        waiting += due[pair] > clock
    # Skipping short rows here and there defeats the prefetcher, and pays only when most can be skipped.
    limit = clock if rows[5] or 2 * waiting > len(due) else np.inf
    for state in range(len(values)):
        for pair in range(firsts[state], firsts[state + 1]):
            listed[_index(count)] = pair
            count += due[_index(pair)] <= limit
        ends[state] = count
    for k in range(count):
        slot = listed[k]
        due[slot] = rewards[slot] + (discount * _expect(rows, int(np.int64(slot)), values) if clock else 0.0)
    begin = 0
    for state in range(len(values)):
        best, chosen = -np.inf, 0
        for k in range(begin, ends[state]):
            value = due[listed[_index(k)]]
            chosen, best = max(chosen, listed[_index(k)] * (value > best)), larger(value, best)
        for k in range(begin, ends[state]):
            due[listed[_index(k)]] = clock + (best - due[listed[_index(k)]])
        changed += chosen != choice[state]
        new[state], choice[state], begin = best, chosen, ends[state]
    return changed


@part(inline=False, allocates=True)
def _room_for_policy(rows: Rows) -> tuple[Rows, Ints]:
    """Rows with one pair a state, each as long as that state's longest; and the pairs that they hold, none yet."""
    firsts, _, starts, _, chances, dense = rows
    n = len(firsts) - 1
    own_starts = np.zeros(n + 1, np.uint64)
    for state in range(0 if dense else n):
        longest = _index(0)
        for pair in range(firsts[state], firsts[state + 1]):
            longest = max(longest, starts[_index(pair + 1)] - starts[_index(pair)])
        own_starts[state + 1] = own_starts[state] + longest
    own_chances = chances if dense else np.empty(own_starts[n])
    return (firsts, np.empty(n), own_starts, np.empty(own_starts[n], np.uint32), own_chances, dense), np.full(n, -1)


@part(inline=False)
def _adopt(rows: Rows, choice: Ints, policy: Rows, held: Ints) -> None:
    """Copy in the rows of the choices that changed. Side by side in memory, they sweep several times faster."""
    _, rewards, starts, columns, chances, dense = rows
    _, own_rewards, own_starts, own_columns, own_chances, _ = policy
    for state in range(len(choice)):
        pair = choice[state]
        if pair == held[state]:
            continue
        held[state], own_rewards[state] = pair, rewards[pair]
        if dense:
            own_starts[state] = starts[pair]
            continue
        source, end, entry = starts[pair], starts[pair + 1], own_starts[state]
        while entry < own_starts[state + 1]:
            own_columns[entry] = columns[source] if source < end else np.uint32(0)
            own_chances[entry] = chances[source] if source < end else 0.0
            source, entry = source + _index(1), entry + _index(1)


@part(inline=False)
def _change(new: Floats, old: Floats, leaky: bool) -> tuple[float, float]:
    """The range of ``new - old``. Where the process can end, the end is a state that does not change."""
    low = high = 0.0 if leaky else new[0] - old[0]
    for state in range(len(new)):
        change = new[state] - old[state]
        low, high = smaller(change, low), larger(change, high)
    return low, high


@part(inline=False)
def _copy(source: Floats, target: Floats) -> None:
    for k in range(len(source)):
        target[k] = source[k]


@part(inline=False)
def _follow(policy: Rows, discount: float, values: Floats, new: Floats) -> None:
    for state in range(len(values)):
        new[state] = policy[1][state] + discount * _expect(policy, state, values)


@kernel(allocates=True)
def mix(
    rows: Rows,
    discount: float,
    leaky: bool,
    target: float,
    rounds: int,
    values: Floats,
    new: Floats,
    choice: Ints,
    stop: Bools,
) -> tuple[float, float, int]:
    """Modified policy iteration from zero, for as long as the chain mixes quickly.

    Leaves ``new = T(values)``, and returns the range of their difference and the rounds taken.
    It stops early if that range is within `target`.
    """
    due = np.zeros(len(rows[1]))
    anchor = np.empty(len(values))
    other = np.empty(len(values))
    listed, ends = np.empty(len(due) + 1, np.uint32), np.empty(len(values), np.intp)
    clock, low, high = 0.0, 0.0, 0.0
    policy, held = _room_for_policy(rows)
    for done in range(1, rounds + 1):
        changed = _lazy_backup(rows, discount, values, clock, due, listed, ends, new, choice)
        low, high = _change(new, values, leaky)
        if high - low <= target or done == rounds or stop[0]:
            return low, high, done
        _adopt(rows, choice, policy, held)
        span = high - low
        # While many choices still change, the policy is not worth evaluating closely.
        enough = max(target / 4, span * min(0.05, (changed / len(values)) ** 2))
        _copy(new, anchor)
        for sweep in range(100):
            _follow(policy, discount, anchor, other)
            least, most = _change(other, anchor, leaky)
            anchor, other = other, anchor
            if most - least <= enough:
                break
            if sweep and most - least > 0.8 * span:
                return low, high, done
            span = most - least
        least, most = _change(anchor, values, leaky)
        clock += discount * (most - least) * (1 + 1e-9) + 1e-15 * max(abs(least), abs(most)) + 1e-300
        clock *= 1 + 1e-15  # A lag that was added to it may have been rounded up.
        _copy(anchor, values)
    return low, high, rounds


@kernel(allocates=True)
def outward_order(rows: Rows, hints: Floats) -> Ints:
    """States by their distance from the best places to end up, so that one sweep carries value far."""
    firsts, _, starts, columns, chances, _ = rows
    n = len(hints)
    ends, sinks = np.zeros(n + 1, np.intp), np.zeros(n, np.bool_)
    for state in range(n):
        stays = True
        for pair in range(firsts[state], firsts[state + 1]):
            total = 0.0
            for entry in range(starts[pair], starts[pair + 1]):
                ends[columns[entry]] += 1
                total += chances[entry]
                stays &= columns[entry] == state
            sinks[state] |= total < 1 - 1e-9
        sinks[state] |= stays
    low, high, best = np.inf, -np.inf, 0
    for state in range(n):
        ends[state + 1] += ends[state]
        best = state if hints[state] > hints[best] else best
        if sinks[state]:
            low, high = min(low, hints[state]), max(high, hints[state])
    sinks[best] |= high == -np.inf
    sources = np.empty(len(columns), np.uint32)
    for state in range(n):
        for entry in range(starts[firsts[state]], starts[firsts[state + 1]]):
            ends[columns[entry]] -= 1
            sources[_index(ends[columns[entry]])] = state
    order, seen, head, tail = np.empty(n + 1, np.intp), np.zeros(n, np.bool_), 0, 0
    for wave in range(3):  # The better sinks, then the others, then whatever reaches none.
        for state in range(n):
            if not seen[state] and (wave == 2 or (sinks[state] and (wave == 1 or not 2 * hints[state] < low + high))):
                order[tail], seen[state], tail = state, True, tail + 1
        while head < tail:
            for entry in range(ends[order[head]], ends[order[head] + 1]):
                source = sources[_index(entry)]
                order[_index(tail)] = source
                tail += not seen[source]
                seen[source] = True
            head += 1
    return order[:n]


@kernel(allocates=True)
def rearranged(rows: Rows, discount: float, order: Ints) -> Rows:
    """The same fixed point with discount 1: states in `order`, and each pair's self-loop solved away."""
    firsts, rewards, starts, columns, chances, _ = rows
    rank = np.empty(len(order), np.uint32)
    own_firsts = np.zeros(len(order) + 1, np.intp)
    for k in range(len(order)):
        rank[order[k]] = k
    own_rewards = np.empty(len(rewards))
    own_starts = np.zeros(len(rewards) + 1, np.uint64)
    own_columns = np.empty(len(columns) + 1, np.uint32)
    own_chances = np.empty(len(columns) + 1)
    count, filled = 0, _index(0)
    for k in range(len(order)):
        state = order[k]
        for pair in range(firsts[state], firsts[state + 1]):
            stay = 0.0
            for entry in range(starts[pair], starts[pair + 1]):
                stay += chances[entry] * (columns[entry] == state)
            factor = 1 / max(1 - discount * stay, 1e-16)
            for entry in range(starts[pair], starts[pair + 1]):
                own_columns[filled] = rank[columns[entry]]
                own_chances[filled] = discount * factor * chances[entry]
                filled += _index(columns[entry] != state)
            own_rewards[count], own_starts[count + 1] = rewards[pair] * factor, filled
            count += 1
        own_firsts[k + 1] = count
    return own_firsts, own_rewards, own_starts, own_columns, own_chances, False


@part(inline=False)
def _apply(policy: Rows, vector: Floats, swept: Floats, image: Floats) -> None:
    """``image = vector - sweep(vector)`` without rewards: the system, preconditioned by Gauss-Seidel."""
    _copy(vector, swept)
    for state in range(len(vector)):
        swept[state] = _sparse_dot(policy[2], policy[3], policy[4], state, swept)
        image[state] = vector[state] - swept[state]


@part(inline=False)
def _pass(policy: Rows, values: Floats) -> float:
    """One Gauss-Seidel sweep of a policy. Returns the total change."""
    change = 0.0
    for state in range(len(values)):
        value = policy[1][state] + _sparse_dot(policy[2], policy[3], policy[4], state, values)
        change += abs(value - values[state])
        values[state] = value
    return change


@part(inline=False)
def _krylov(policy: Rows, values: Floats, iterations: int, gain: float, work: Floats) -> None:
    """Move `values` towards the policy's own by BiCGSTAB, until the residual has shrunk by `gain`."""
    residual, shadow, direction, image = work[0], work[1], work[2], work[3]
    second, swept, guess = work[4], work[5], work[6]
    _copy(values, swept)
    _pass(policy, swept)
    for k in range(len(values)):
        residual[k] = shadow[k] = direction[k] = swept[k] - values[k]
        guess[k] = values[k]
    rho = first = size = dot(residual, residual)
    for _ in range(iterations if first > 0 else 0):
        _apply(policy, direction, swept, image)
        alpha = rho / dot(shadow, image)
        for k in range(len(values)):
            residual[k] -= alpha * image[k]
        _apply(policy, residual, swept, second)
        omega = dot(second, residual) / (dot(second, second) + 1e-300)
        size = 0.0
        next_rho = 0.0
        for k in range(len(values)):
            guess[k] += alpha * direction[k] + omega * residual[k]
            residual[k] -= omega * second[k]
            size += residual[k] * residual[k]
            next_rho += shadow[k] * residual[k]
        if not size > gain * gain * first:
            break
        beta, rho = next_rho / rho * alpha / omega, next_rho
        for k in range(len(values)):
            direction[k] = residual[k] + beta * (direction[k] - omega * image[k])
    if size < first:  # BiCGSTAB can break down, or diverge.
        _copy(guess, values)


@kernel(allocates=True)
def settle(
    rows: Rows, target: float, rounds: int, accelerate: bool, values: Floats, choice: Ints, stop: Bools
) -> tuple[float, int]:
    """Gauss-Seidel policy iteration on `rearranged` rows. Returns the last sweep's change, and the rounds taken."""
    work, change = np.empty((7, len(values))), np.inf
    policy, held = _room_for_policy(rows)
    for done in range(1, rounds + 1):
        low, high = _backup(rows, 1.0, values, values, choice)
        previous, change = change, max(-low, high)
        if change <= target or stop[0]:
            return change, done
        if change < 0.5 * previous:
            continue
        _adopt(rows, choice, policy, held)
        before = after = _pass(policy, values)
        for _ in range(_PASSES):
            after = _pass(policy, values)
            if after < 0.01 * before:
                break
        if accelerate and after > 0.5 * before:
            _krylov(policy, values, 12, 0.03, work)
    return change, rounds
