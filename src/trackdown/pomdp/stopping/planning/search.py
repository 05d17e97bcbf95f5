"""Kernels that find the best plan for one belief: an action to stop with, or an alpha vector of waiting.

An alpha vector holds what one plan earns from each state, so its product with a belief is that plan's value, and the
value of waiting is the largest such product (Smallwood and Sondik 1973). Entries are measured from a `Baseline`.

A belief searches only the bucket of its likeliest state. That makes a search a hundred times shorter, and any subset
of plans is still a set of plans. A plan is chosen by the likely states and 16-bit entries, but valued by all states
and the full entries. So an approximation can choose a worse plan, but cannot overrate the one that it chose.
"""

from typing import NamedTuple

import numpy as np

from trackdown.core.arrays import CSR, Array, Floats, Ints
from trackdown.core.jit import kernel, part
from trackdown.core.jit.loops import first_largest

# An unsigned index spares compiled code its test for negative ones.
_index = np.uint64
# A coded regret is the float32 whose bits from here up are the 16 that it has: 6 of exponent, 10 of mantissa.
REGRET_SHIFT = 13
# The coding can misorder two scores that are this close, as a share of either.
REGRET_ROUNDING = 2.0**-10


class Buckets(NamedTuple):
    """The alpha vectors of waiting at one chance. Bucket k has the rows ``members[starts[k]:starts[k + 1]]``."""

    alpha_vectors: Array
    offset: float  # Added to every value of waiting.
    homes: Ints  # Each state's bucket.
    members: Array
    starts: Ints
    widest: int  # The most members of any bucket.
    regrets: Array  # For each bucket, a (states, members) block of coded distances below each state's best entry.
    scales: Array  # What each state's regrets are to be multiplied by.
    blurred: float  # Above this mean regret, the coding is too coarse to choose by.


class Choices(NamedTuple):
    """What an agent can do at one chance, apart from the `Buckets`."""

    rewards: CSR
    stop_vectors: Array  # The alpha vector of each action.
    baseline: Floats  # What alpha vectors are measured from, and in which unit.
    unit: float
    may_wait: bool
    negligible: float  # States this much less likely than the likeliest play no part in choosing.


class Scratch(NamedTuple):
    """One thread's working memory: a belief's support, its likely part, and room for scores."""

    states: Array
    weights: Floats
    likely_states: Array
    likely_weights: Array
    scores: Array
    payoffs: Floats

    @classmethod
    def of(cls, choices: Choices, buckets: Buckets) -> "Scratch":
        """Enough for any belief."""
        n_actions, n_states = choices.stop_vectors.shape
        padded = n_states + 4
        return cls(
            np.empty(padded, np.uint32),
            np.empty(padded),
            np.zeros(padded, np.uint32),  # The padding is read, and so must name real states.
            np.empty(padded, np.float32),
            np.empty(buckets.widest, np.float32),
            np.empty(n_actions),
        )


def search_steps(beliefs: int, entries: int, choices: Choices, scratch: Scratch) -> float:
    """About how many steps `best_plan` makes for so many beliefs, which have so many entries in all."""
    n_actions, n_states = choices.stop_vectors.shape
    width = len(scratch.scores) * choices.may_wait
    an_entry = 5 + len(choices.rewards.data) / n_states + 2 * width
    return float(beliefs * (20 + n_actions + 4 * width) + entries * an_entry)


@part
def _add_row(rows: CSR, row: int, weight: float, sums: Floats) -> None:
    entry, end = rows.indptr[_index(row)], rows.indptr[_index(row) + _index(1)]
    while entry < end:
        sums[rows.indices[entry]] += weight * rows.data[entry]
        entry += _index(1)


@kernel(work=lambda beliefs, rewards, payoffs, *_: beliefs.size + len(beliefs) * (len(rewards.data) + len(payoffs)))
def best_stops(beliefs: Floats, rewards: CSR, payoffs: Floats, actions: Ints, values: Floats) -> None:
    """The best action of each belief, and its expected reward. `payoffs` is room for one number an action."""
    for b in range(len(beliefs)):
        for action in range(len(payoffs)):
            payoffs[action] = 0.0
        for state in range(beliefs.shape[1]):
            if beliefs[b, state] > 0:
                _add_row(rewards, state, beliefs[b, state], payoffs)
        actions[b] = first_largest(payoffs, len(payoffs))
        values[b] = payoffs[actions[b]]


@part
def _support(belief: Floats, scratch: Scratch) -> tuple[Array, Floats]:
    count = _index(0)
    for state in range(len(belief)):
        scratch.states[count] = state
        scratch.weights[count] = belief[state]
        count += _index(belief[state] > 0)
    return scratch.states[:count], scratch.weights[:count]


@part
def _keep_likely(states: Array, weights: Floats, negligible: float, scratch: Scratch) -> int:
    """Copy out the likely states, scaled to a peak of 1 and padded to a multiple of four. Returns their number."""
    # Positive floats order as integers do, and an integer maximum vectorises.
    bits = weights.view(np.int64)
    peak_bits = np.int64(0)
    for k in range(len(bits)):
        peak_bits = max(peak_bits, bits[k])
    scale = 1 / max(np.int64(peak_bits).view(np.float64), 1e-300)

    likely_states, likely_weights = scratch.likely_states, scratch.likely_weights
    count = _index(0)
    for k in range(len(weights)):
        likely_states[count] = states[k]
        likely_weights[count] = weights[k] * scale
        count += _index(weights[k] * scale > negligible)
    for k in range(3):
        likely_weights[count + _index(k)] = 0
    return int(np.int64(count))


@part
def _home(buckets: Buckets, scratch: Scratch, likely: int) -> int:
    """The likeliest state's bucket. Near-ties count as ties, so that rounding cannot send a belief to two buckets."""
    k = 0
    while k + 1 < likely and scratch.likely_weights[k] < 0.99999:
        k += 1
    return int(buckets.homes[scratch.likely_states[k]])


@part
def _decoded(regret: np.uint16) -> np.float32:
    return np.uint32(np.uint32(regret) << np.uint32(REGRET_SHIFT)).view(np.float32)


@part
def _score(buckets: Buckets, bucket: int, scratch: Scratch, likely: int) -> float:
    """Fill `scratch.scores` with each member's regret, weighted over the likely states. Returns their total weight."""
    first = buckets.starts[bucket]
    width = _index(buckets.starts[bucket + 1] - first)
    block = _index(first * buckets.alpha_vectors.shape[1])
    scores, regrets = scratch.scores, buckets.regrets
    states, weights = scratch.likely_states, scratch.likely_weights
    total = 0.0
    for k in range(likely):
        total += weights[k]
        weights[k] *= buckets.scales[states[k]]
    for i in range(width):
        scores[i] = 0
    # Four states at a time, which reads and writes the scores a quarter as often.
    for k in range(0, likely, 4):
        row0, row1 = block + states[k] * width, block + states[k + 1] * width
        row2, row3 = block + states[k + 2] * width, block + states[k + 3] * width
        weight0, weight1, weight2, weight3 = weights[k], weights[k + 1], weights[k + 2], weights[k + 3]
        for i in range(width):
            member = _index(i)
            scores[member] += (
                weight0 * _decoded(regrets[row0 + member])
                + weight1 * _decoded(regrets[row1 + member])
                + weight2 * _decoded(regrets[row2 + member])
                + weight3 * _decoded(regrets[row3 + member])
            )
    return total


@part
def _first_least(scores: Array, count: int) -> int:
    """Scores are not negative, so they order as integers do. With the index in the low half, the minimum vectorises."""
    bits = scores.view(np.int32)
    least = np.int64(2**63 - 1)
    for i in range(count):
        least = min(least, (np.int64(bits[i]) << 32) + np.int64(i))
    return int(least & 0xFFFFFFFF)


@part
def _value(states: Array, weights: Floats, alpha_vector: Array) -> float:
    total = 0.0
    for k in range(len(states)):
        total += weights[k] * alpha_vector[states[k]]
    return total


@part
def _best_waiting(
    states: Array, weights: Floats, buckets: Buckets, scratch: Scratch, likely: int
) -> tuple[int, float, int]:
    """The best alpha vector in the belief's bucket, its value without the offset, and the work done."""
    bucket = _home(buckets, scratch, likely)
    members = buckets.members[buckets.starts[bucket] : buckets.starts[bucket + 1]]
    total_weight = _score(buckets, bucket, scratch, likely)
    least = _first_least(scratch.scores, len(members))
    best = members[least]
    value = _value(states, weights, buckets.alpha_vectors[best])
    work = 200 + (likely + 4) * len(members) // 4

    # One plan that earns a fortune in some state makes all other regrets large, and hides their differences.
    if scratch.scores[least] > buckets.blurred * total_weight:
        limit = scratch.scores[least] * (1 + 2 * REGRET_ROUNDING)
        for i in range(len(members)):
            if scratch.scores[i] <= limit:
                rival = _value(states, weights, buckets.alpha_vectors[members[i]])
                work += 10 + len(states)
                if rival > value:
                    best, value = members[i], rival
    return int(np.int64(best)), value, work


@part
def best_plan(
    states: Array, weights: Floats, mass: float, choices: Choices, buckets: Buckets, scratch: Scratch
) -> tuple[int, float, int]:
    """The best of stopping and waiting, for a belief whose `weights` add up to `mass`.

    Returns the plan (the row of an alpha vector, or ``~action``), its value times `mass`, and the work done.
    """
    likely = _keep_likely(states, weights, choices.negligible, scratch)
    payoffs = scratch.payoffs
    for action in range(len(payoffs)):
        payoffs[action] = 0.0
    for k in range(likely):
        _add_row(choices.rewards, scratch.likely_states[k], scratch.likely_weights[k], payoffs)
    action = first_largest(payoffs, len(payoffs))
    plan, value = ~action, _value(states, weights, choices.stop_vectors[action])
    work = 200 + 10 * (len(states) + likely) + len(payoffs)
    if choices.may_wait:
        row, waiting, search_work = _best_waiting(states, weights, buckets, scratch, likely)
        waiting += buckets.offset * mass
        work += search_work
        if waiting > value:
            plan, value = row, waiting
    return plan, value, work


def _steps(beliefs: Floats, choices: Choices, buckets: Buckets, scratch: Scratch, *_: Floats) -> float:
    return beliefs.size + search_steps(len(beliefs), int(np.count_nonzero(beliefs)), choices, scratch)


@kernel(work=_steps)
def waiting_values(
    beliefs: Floats, choices: Choices, buckets: Buckets, scratch: Scratch, values: Floats, roundings: Floats
) -> None:
    """What the alpha vectors say that waiting is worth in each belief, and how much float32 may have rounded that."""
    for b in range(len(beliefs)):
        states, weights = _support(beliefs[b], scratch)
        likely = _keep_likely(states, weights, choices.negligible, scratch)
        gain = choices.unit * (_best_waiting(states, weights, buckets, scratch, likely)[1] + buckets.offset)
        values[b] = _value(states, weights, choices.baseline) + gain
        roundings[b] = 1e-7 * abs(gain)


@kernel(work=_steps)
def belief_values(beliefs: Floats, choices: Choices, buckets: Buckets, scratch: Scratch, values: Floats) -> None:
    """The value of each belief, exactly as a backup values the beliefs that follow an observation."""
    for b in range(len(beliefs)):
        states, weights = _support(beliefs[b], scratch)
        gain = choices.unit * best_plan(states, weights, 1.0, choices, buckets, scratch)[1]
        values[b] = _value(states, weights, choices.baseline) + gain
