"""Kernels that value beliefs by vectors, and look one observation ahead.

A *vector* holds what one plan earns from each state, so its product with a belief is that plan's value. Here
it holds that less the state's best reward, in the problem's own unit: see `Informed`.
Vectors are filed on *shelves*, one for each state, and a belief searches only the shelf of its likeliest
state. That makes a search a hundred times shorter, and any subset of plans is still a set of plans.
"""

from typing import NamedTuple

import numpy as np

from trackdown.core.arrays import CSR, Array, Floats, Ints
from trackdown.core.jit import kernel, part
from trackdown.core.jit.loops import first_largest

_index = np.uint64
# A regret in `blocks` is the float32 whose bits from here up are the 16 that it has: 6 of exponent, 10 of mantissa.
REGRET_SHIFT = 13


class Shelves(NamedTuple):
    """Shelf k has the vectors ``members[starts[k]:starts[k + 1]]``.

    `blocks` has their regrets against each state's best entry, state-major, in units of that state's `scales`.
    `homes` gives each state's shelf. `offset` is added to every value that is read off the shelves. States that are
    `negligible` beside the likeliest play no part in choosing a plan, only in valuing it.
    """

    vectors: Array
    homes: Ints
    members: Array
    starts: Ints
    blocks: Array
    scales: Array
    offset: float
    negligible: float


class Scratch(NamedTuple):
    """One belief's states and weights, its heavy part, and room for scores."""

    states: Array
    weights: Floats
    heavy_states: Array
    heavy_weights: Array
    scores: Array
    payoffs: Floats


def scratch_for(shelves: Shelves, n_actions: int) -> Scratch:
    """Working memory for one thread."""
    size = shelves.vectors.shape[1] + 4
    widest = int(np.diff(shelves.starts).max())
    return Scratch(
        np.zeros(size, np.uint32), np.zeros(size), np.zeros(size, np.uint32), np.zeros(size, np.float32),
        np.zeros(widest, np.float32), np.zeros(n_actions),
    )  # fmt: skip


@part
def _add_row(rows: CSR, row: int, weight: float, sums: Floats) -> None:
    starts, columns, values = rows
    entry, end = starts[_index(row)], starts[_index(row) + _index(1)]
    while entry < end:
        sums[columns[entry]] += weight * values[entry]
        entry += _index(1)


@kernel(allocates=True)
def best_stops(beliefs: Floats, rewards: CSR, n_actions: int, actions: Ints, values: Floats) -> None:
    """The best action of each belief, and its value."""
    payoffs = np.empty(n_actions)
    for b in range(len(beliefs)):
        payoffs[:] = 0.0
        for state in range(beliefs.shape[1]):
            if beliefs[b, state] > 0:
                _add_row(rewards, state, beliefs[b, state], payoffs)
        actions[b] = first_largest(payoffs, len(payoffs))
        values[b] = payoffs[actions[b]]


@part
def _focus(states: Array, weights: Floats, shelves: Shelves, scratch: Scratch) -> tuple[int, int]:
    """Copy out the heavy states, padded to a multiple of four. Returns their number and their shelf."""
    # Positive floats order as integers do, and an integer maximum vectorises.
    bits, peak_bits = weights.view(np.int64), np.int64(0)
    for k in range(len(bits)):
        peak_bits = max(peak_bits, bits[k])
    heavy, scale = _index(0), 1 / max(np.int64(peak_bits).view(np.float64), 1e-300)
    negligible = shelves.negligible
    heavy_states, heavy_weights = scratch.heavy_states, scratch.heavy_weights
    for k in range(len(weights)):
        heavy_states[heavy], heavy_weights[heavy] = states[k], weights[k] * scale
        heavy += _index(weights[k] * scale > negligible)
    for k in range(3):
        heavy_weights[heavy + _index(k)] = 0
    # Near-ties count as ties, so that rounding cannot send one belief to two shelves.
    likeliest = 0
    while likeliest + 1 < heavy and heavy_weights[likeliest] < 0.99999:
        likeliest += 1
    return int(np.int64(heavy)), shelves.homes[heavy_states[likeliest]]


@part
def _regret(code: np.uint16) -> np.float32:
    return np.uint32(np.uint32(code) << np.uint32(REGRET_SHIFT)).view(np.float32)


@part
def _search(shelves: Shelves, scratch: Scratch, heavy: int, shelf: int) -> int:
    """The best vector on a shelf for the heavy states."""
    first = shelves.starts[shelf]
    width = _index(shelves.starts[shelf + 1] - shelves.starts[shelf])
    base = _index(first * shelves.vectors.shape[1])
    scores = scratch.scores
    blocks = shelves.blocks
    states = scratch.heavy_states
    weights = scratch.heavy_weights
    for k in range(heavy):
        weights[k] *= shelves.scales[states[k]]
    for i in range(width):
        scores[i] = 0
    for k in range(0, heavy, 4):
        p, q = base + states[k] * width, base + states[k + 1] * width
        r, s = base + states[k + 2] * width, base + states[k + 3] * width
        a, b, c, d = weights[k], weights[k + 1], weights[k + 2], weights[k + 3]
        for i in range(width):
            j = _index(i)
            scores[j] += (
                a * _regret(blocks[p + j])
                + b * _regret(blocks[q + j])
                + c * _regret(blocks[r + j])
                + d * _regret(blocks[s + j])
            )
    # Scores are positive, so this too can be done on integers, with the index in the low half.
    bits = scores.view(np.int32)
    least = np.int64(2**63 - 1)
    for i in range(width):
        least = min(least, (np.int64(bits[i]) << 32) + np.int64(i))
    return int(shelves.members[first + (least & 0xFFFFFFFF)])


@part
def _value(states: Array, weights: Floats, vector: Array) -> float:
    total = 0.0
    for k in range(len(states)):
        total += weights[k] * vector[states[k]]
    return total


@part
def _support(belief: Floats, scratch: Scratch) -> tuple[Array, Floats]:
    count = _index(0)
    for state in range(len(belief)):
        scratch.states[count], scratch.weights[count] = state, belief[state]
        count += _index(belief[state] > 0)
    return scratch.states[:count], scratch.weights[:count]


@part
def _best_plan(
    states: Array,
    weights: Floats,
    mass: float,
    rewards: CSR,
    stops: Array,
    shelves: Shelves,
    may_wait: bool,
    scratch: Scratch,
) -> tuple[int, float, int]:
    """The best of stopping and waiting for a belief whose weights add up to `mass`.

    Returns the plan (a vector, or the complement of an action), its value times `mass`, and the work done.
    """
    heavy, shelf = _focus(states, weights, shelves, scratch)
    payoffs = scratch.payoffs
    for action in range(len(payoffs)):
        payoffs[action] = 0.0
    for k in range(heavy):
        _add_row(rewards, scratch.heavy_states[k], scratch.heavy_weights[k], payoffs)
    action = first_largest(payoffs, len(payoffs))
    plan, value = ~action, _value(states, weights, stops[action])
    work = 200 + 10 * (len(states) + heavy) + len(payoffs)
    if may_wait:
        vector = _search(shelves, scratch, heavy, shelf)
        waiting = _value(states, weights, shelves.vectors[vector]) + shelves.offset * mass
        work += 200 + (heavy + 4) * (shelves.starts[shelf + 1] - shelves.starts[shelf]) // 4
        if waiting > value:
            plan, value = vector, waiting
    return plan, value, work


@kernel
def waiting_values(beliefs: Floats, shelves: Shelves, scratch: Scratch, values: Floats) -> None:
    """What the shelves say that waiting is worth in each belief."""
    for b in range(len(beliefs)):
        states, weights = _support(beliefs[b], scratch)
        heavy, shelf = _focus(states, weights, shelves, scratch)
        values[b] = _value(states, weights, shelves.vectors[_search(shelves, scratch, heavy, shelf)]) + shelves.offset


@kernel
def belief_values(
    beliefs: Floats, rewards: CSR, stops: Array, shelves: Shelves, may_wait: bool, scratch: Scratch, values: Floats
) -> None:
    """The value of each belief, exactly as `look_ahead` values the beliefs that follow an observation."""
    for b in range(len(beliefs)):
        states, weights = _support(beliefs[b], scratch)
        values[b] = _best_plan(states, weights, 1.0, rewards, stops, shelves, may_wait, scratch)[1]


@kernel(allocates=True)
def look_ahead(
    predicted: Floats,
    by_state: CSR,
    symbol_starts: Array,
    rewards: CSR,
    stops: Array,
    shelves: Shelves,
    may_wait: bool,
    rare: float,
    scratch: Scratch,
    plans: Array,
    values: Floats,
) -> int:
    """For each distribution of the next state: the best plan after every observation, and their value.

    States of chance `rare` or less are ignored, and so are observations a hundred times rarer, as long as all those
    together are rare. Each row of `plans`, if there are any, comes with a plan for every observation, which those keep.
    Returns the work done, in rough machine cycles.
    """
    state_starts, symbols, chances = by_state
    # Each symbol collects its posterior in its own stretch of these two arrays.
    states, weights = np.empty(len(chances), np.uint32), np.empty(len(chances))
    ends, masses = symbol_starts[:-1].copy(), np.zeros(len(symbol_starts) - 1)
    work, least_mass = 0, min(rare / 100, 0.03 / len(masses))
    for b in range(len(predicted)):
        for state in range(predicted.shape[1]):
            prior = predicted[b, state]
            if prior > rare:
                for entry in range(state_starts[state], state_starts[state + 1]):
                    symbol, weight = symbols[entry], prior * chances[entry]
                    states[ends[symbol]], weights[ends[symbol]] = state, weight
                    ends[symbol] += _index(1)
                    masses[symbol] += weight
        total = covered = 0.0
        for symbol in range(len(masses)):
            first, end, mass = symbol_starts[symbol], ends[symbol], masses[symbol]
            ends[symbol], masses[symbol] = first, 0.0
            if mass > least_mass:
                plan, value, cost = _best_plan(
                    states[first:end], weights[first:end], mass, rewards, stops, shelves, may_wait, scratch
                )
                total += value
                covered += mass
                work += cost
                if len(plans):
                    plans[b, symbol] = plan
        values[b] = total / covered
        work += 4 * (len(masses) + predicted.shape[1])
    return work


@part
def _add_plan(states: Array, chances: Floats, vector: Array, sign: float, shift: float, earnings: Floats) -> None:
    """Each of `states` emits an observation with its chance, and the plan then earns ``vector[state] + shift``."""
    for k in range(len(states)):
        earnings[_index(states[k])] += sign * chances[k] * (vector[_index(states[k])] + shift)


@kernel
def add_changes(plans: Array, usual: Array, by_symbol: CSR, stops: Array, shelves: Shelves, earnings: Floats) -> None:
    """Add to each row of `earnings` what its `plans` earn beyond the `usual` ones, from each next state."""
    starts, columns, chances = by_symbol
    for b in range(len(plans)):
        for symbol in range(len(usual)):
            new, old = plans[b, symbol], usual[symbol]
            if new == old:
                continue
            gained = stops[~new] if new < 0 else shelves.vectors[new]
            lost = stops[~old] if old < 0 else shelves.vectors[old]
            states = columns[starts[symbol] : starts[symbol + 1]]
            own = chances[starts[symbol] : starts[symbol + 1]]
            _add_plan(states, own, gained, 1.0, shelves.offset * (new >= 0), earnings[b])
            _add_plan(states, own, lost, -1.0, shelves.offset * (old >= 0), earnings[b])
