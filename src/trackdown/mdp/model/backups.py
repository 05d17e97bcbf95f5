"""The Bellman backup, and the other kernels that visit each pair of a state and an action once.

    (T V)(s) = max over a of  r(s, a) + discount * sum over s' of p(s' | s, a) V(s')

Source: Bellman, "Dynamic Programming" (1957).
"""

from typing import NamedTuple, cast

import numpy as np

from trackdown.core.arrays import CSR, Floats, Ints
from trackdown.core.jit import kernel, part
from trackdown.core.jit.loops import first_largest, larger, smaller

# An unsigned index spares compiled code its test for negative ones.
unsigned = np.uint64
# Compiled code makes a float of the sum of a signed and an unsigned number, so they are not mixed.
signed = cast("type[int]", np.int64)


class Rows(NamedTuple):
    """A model as kernels take it. Their types are fixed, so only `Pairs` and kernels may make one.

    Attributes
    ----------
    firsts : (states + 1,)
        State s owns the pairs `firsts[s]:firsts[s + 1]`.
    rewards : (pairs,)
        To be maximised.
    transitions
        One row a pair. What a row lacks of 1 is the probability that the process ends.
    dense
        Whether each row lists all states in order from its `indptr`, and so needs no `indices`.
    """

    firsts: Ints
    rewards: Floats
    transitions: CSR
    dense: bool


def sweep_steps(rows: Rows) -> int:
    """About how many steps the inner loops of one sweep make."""
    return len(rows.transitions.data) + 2 * len(rows.rewards)


@part(in_order=True)
def sparse_mean(transitions: CSR, pair: int, values: Floats) -> float:
    """The mean of `values` under a sparse row."""
    entry = transitions.indptr[unsigned(pair)]
    end = transitions.indptr[unsigned(pair + 1)]
    total = 0.0
    while entry < end:
        total += transitions.data[entry] * values[transitions.indices[entry]]
        entry += unsigned(1)
    return total


@part
def dense_mean(transitions: CSR, pair: int, values: Floats) -> float:
    """The mean of `values` under a dense row."""
    start = transitions.indptr[pair]
    total = 0.0
    for state in range(len(values)):
        total += transitions.data[start + unsigned(state)] * values[state]
    return total


@part
def mean_after(rows: Rows, pair: int, values: Floats) -> float:
    """The mean of `values` over the states that follow a pair."""
    if rows.dense:
        return dense_mean(rows.transitions, pair, values)
    return sparse_mean(rows.transitions, pair, values)


@part(inline=False)
def sweep(rows: Rows, discount: float, values: Floats, new: Floats, choice: Ints) -> tuple[float, float]:
    """Set `new` to T `values`, and `choice` to the best pairs. Returns the least and the greatest change.

    If `new` is `values`, each state sees the new values of those before it: a Gauss-Seidel sweep.
    """
    low, high = np.inf, -np.inf
    for state in range(len(values)):
        best, chosen = -np.inf, 0
        for pair in range(rows.firsts[state], rows.firsts[state + 1]):
            value = rows.rewards[unsigned(pair)] + discount * mean_after(rows, pair, values)
            chosen = max(chosen, pair * (value > best))  # Pairs only go up, so this is `if` without a branch.
            best = larger(value, best)
        change = best - values[state]
        low, high = smaller(change, low), larger(change, high)
        new[state] = best
        choice[state] = chosen
    return low, high


backup = kernel(fixed_types=True)(sweep)


@kernel(fixed_types=True)
def expectations(rows: Rows, values: Floats, means: Floats) -> None:
    """The mean of `values` after each pair."""
    for pair in range(len(means)):
        means[pair] = mean_after(rows, pair, values)


@kernel(fixed_types=True)
def differences(rows: Rows, values: Floats, means: Floats, sizes: Floats) -> None:
    """For sparse rows, the mean of how far `values` lie above the pair's own state; and the mean distance."""
    indptr, indices, probabilities = rows.transitions
    for state in range(len(values)):
        for pair in range(rows.firsts[state], rows.firsts[state + 1]):
            mean = size = 0.0
            for entry in range(indptr[pair], indptr[pair + 1]):
                term = probabilities[entry] * (values[indices[entry]] - values[state])
                mean += term
                size += abs(term)
            means[pair] = mean
            sizes[pair] = size


@kernel(fixed_types=True)
def least(transitions: CSR, values: Floats, results: Floats) -> None:
    """The least of `values` in each sparse row; 0 for an empty one."""
    indptr = transitions.indptr
    for pair in range(len(results)):
        low = np.inf if indptr[pair] < indptr[pair + 1] else 0.0
        for entry in range(indptr[pair], indptr[pair + 1]):
            low = smaller(values[transitions.indices[entry]], low)
        results[pair] = low


@kernel(allocates=True, fixed_types=True)
def mix_rows(rows: Rows, weights: Floats) -> CSR:
    """For each state, the sum of its pairs' sparse rows times their `weights`."""
    indptr, indices, probabilities = rows.transitions
    n = len(rows.firsts) - 1
    mixed = CSR(np.zeros(n + 1, np.uint64), np.empty(len(indices), np.uint32), np.empty(len(indices)))
    places = np.full(n, -1)  # Where each successor was last written.
    filled = 0
    for state in range(n):
        begin = filled
        for pair in range(rows.firsts[state], rows.firsts[state + 1]):
            for entry in range(indptr[pair], indptr[pair + 1]):
                successor, probability = indices[entry], weights[pair] * probabilities[entry]
                if places[successor] >= begin:
                    mixed.data[unsigned(places[successor])] += probability
                elif probability > 0:
                    places[successor] = filled
                    mixed.indices[unsigned(filled)] = successor
                    mixed.data[unsigned(filled)] = probability
                    filled += 1
        mixed.indptr[state + 1] = filled
    return CSR(mixed.indptr, mixed.indices[:filled], mixed.data[:filled])


@kernel
def choose(firsts: Ints, scores: Floats, choice: Ints) -> None:
    """Each state's first pair with the highest score."""
    for state in range(len(choice)):
        first, end = firsts[state], firsts[state + 1]
        choice[state] = first + first_largest(scores[first:], end - first)


@kernel
def largest_size(values: Floats) -> float:
    """The maximum norm, or infinity if there is a NaN. For a few values NumPy takes longer than a sweep."""
    size = 0.0
    undefined = False
    for k in range(len(values)):
        size = larger(abs(values[k]), size)
        undefined |= values[k] != values[k]
    return np.inf if undefined else size
